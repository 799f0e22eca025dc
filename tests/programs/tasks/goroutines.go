// Thousands of goroutines that wait on channels, grow their stacks, yield and are preempted.
package main

import (
	"runtime"
	"sync"
)

const clients = 2000

var sum uint32

//go:noinline
func compute(count int) (value uint32) {
	for i := 0; i < count; i++ {
		value = value*31 + uint32(i)
	}
	return
}

//go:noinline
func receive(channel chan int) int { return <-channel + 1 }

//go:noinline
func descend(depth int) uint32 {
	var room [40]uint32
	if depth > 0 {
		room[depth%len(room)] = descend(depth - 1)
	}
	return room[sum%40] + compute(2)
}

//go:noinline
func client(requests chan int, done *sync.WaitGroup) {
	requests <- 1
	done.Done()
}

// It does little but wait, so little must be below it.
//
//go:noinline
func waiter(ticks chan int, done *sync.WaitGroup) {
	for receive(ticks) > 1 {
	}
	done.Done()
}

//go:noinline
func worker(requests, ticks chan int, done *sync.WaitGroup) {
	for i := 0; i < clients; i++ {
		sum += compute(50 * receive(requests))
		if i%50 == 0 {
			ticks <- 1
			runtime.Gosched()
		}
	}
	close(ticks)
	done.Done()
}

// Only a signal can stop it, as it makes no call.
//
//go:noinline
func spinner(done *sync.WaitGroup) {
	sum += compute(100000)
	done.Done()
}

//go:noinline
func grower(done *sync.WaitGroup) {
	sum += descend(100)
	done.Done()
}

func main() {
	var done sync.WaitGroup
	requests, ticks := make(chan int), make(chan int)

	done.Add(clients + 4)
	go waiter(ticks, &done)
	go worker(requests, ticks, &done)
	go spinner(&done)
	go grower(&done)
	for i := 0; i < clients; i++ {
		go client(requests, &done)
	}
	done.Wait()
}
