// Calls mix(), which is too large to be inlined without a profile, until it is killed.
package main

import "runtime"

var result uint64

// The rig follows only the first thread.
func init() {
	runtime.LockOSThread()
}

func rotate(x uint64, by uint) uint64 {
	return x<<by | x>>(64-by)
}

func mix(x uint64) uint64 {
	for round := 0; round < 4; round++ {
		x = rotate(x*0x9e3779b97f4a7c15, 23) ^ rotate(x, 7)
		x = rotate(x+0x632be59bd9b4e019, 11) ^ rotate(x, 29)
		x = rotate(x*0xd6e8feb86659fd93, 31) ^ rotate(x, 17)
	}
	return x
}

func main() {
	for {
		result = mix(result)
	}
}
