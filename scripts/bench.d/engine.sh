# shellcheck shell=bash
# The rows of scripts/bench that are about many cores.

race_section engine
race dense-stacks 40 cc1-default i1000il64 2
race call-chains 25 cc1-default i10000ig64 2

# Prints the median share, in percent, of the work that only one thread can do at a time.
serial_share() {
	local run

	for ((run = 0; run < 2 * runs + 1; run++)); do
		rm -f out
		run_once "$BUILT/traceinject" -v -o out --threads 2 "$@"
		awk '$1 == "Serial" { print 0, 100 * $2 / $5 }' run.log
	done | median
}

# By Amdahl's law: projected_gain SHARE CORES
projected_gain() {
	fixed 1 "100 / ($1 + (100 - $1) / $2)"
}

# serial_row INPUT OPTION GOAL
serial_row() {
	local share goal=-

	wanted serial || return 0
	share=$(serial_share -i "$(input "$1")" "$2")
	[ "$3" = - ] || goal=$(verdict "$3%" "$share < $3")
	row serial "$1" "$2" "$(fixed 1 "$share")%" "$(projected_gain "$share" 16)" \
		"$(projected_gain "$share" 64)" "$goal"
}

section engine '%-8s %-12s %-21s %7s %20s %20s  %s' engine input job serial \
	'projection, 16 cores' 'projection, 64 cores' goal
serial_row cc1-default --itrace=i100000il64 5
serial_row cc1-default --itrace=i1000il64 5
for job in --itrace=i10000ig64 --format=folded --format=functions --format=timeline; do
	serial_row cc1-default "$job" 10
done
serial_row spe-2000000 --itrace=M -

many_threads() {
	local command turn threads few many peak

	wanted many-threads || return 0
	command=("$BUILT/traceinject" -o out -i "$(input cc1-default)" --itrace=i10000il64)
	rm -f ./*.times
	for ((turn = 0; turn < 3; turn++)); do
		for threads in 2 64; do
			time_runs "$runs" 0 "${command[@]}" --threads "$threads" >>"$threads.times"
		done
	done
	run_once "${watch_memory[@]}" "${command[@]}" --threads 64
	few=$(median <2.times) many=$(median <64.times) peak=$(last_peak)
	row many-threads "$(fixed 3 "$few")" "$(fixed 3 "$many")" "$(fixed 2 "$many / $few")" \
		"$(fixed 0 "$peak")" \
		"$(verdict 1.2 "$many / $few <= 1.2"), $(verdict '128 MiB' "$peak < 128")"
}

section engine '%-14s %12s %13s %6s %5s  %s' engine '2 threads, s' '64 threads, s' ratio MiB goals
many_threads
