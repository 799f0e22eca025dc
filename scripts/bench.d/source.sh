# shellcheck shell=bash
# The rows of scripts/bench that are about the tables of instructions and records, and pprof.

# compare ROW GOAL INPUT 'OPTIONS' 'OTHER OPTIONS': two jobs of ours on two threads, in turns.
compare() {
	local input turn ours other time base

	wanted "$1" || return 0
	input=$(input "$3")
	read -ra ours <<<"-i $input -o out --threads 2 $4"
	read -ra other <<<"-i $input -o out --threads 2 $5"
	[ "$5" != --format=llvm ] || other+=(--binary "$cc1")
	rm -f ./*.times
	for ((turn = 0; turn < 3; turn++)); do
		time_runs "$runs" 0 "$BUILT/traceinject" "${other[@]}" >>base.times
		time_runs "$runs" 0 "$BUILT/traceinject" "${ours[@]}" >>2.times
	done
	run_once "${watch_memory[@]}" "$BUILT/traceinject" "${ours[@]}"
	time=$(median <2.times) base=$(median <base.times)
	report_share "$1" "$2" "$5"
}

# report_share ROW GOAL OTHER_JOB: from the caller's `time` and `base`.
report_share() {
	row "$1" "$(fixed 3 "$time")" "$(fixed 0 "$(last_peak)")" "$3" "$(fixed 3 "$base")" \
		"$(fixed 2 "$time / $base")" "$(verdict "$2" "$time / $base <= $2")"
}

race_records() {
	local input time base fields=time,cpu,pid,tid,ip,dso,sym,weight,addr,phys_addr,data_src

	wanted records || return 0
	input=$(input spe-2000000)
	base=$(time_runs "${perf_runs:-1}" 0 sh -ec \
		"$PERF script -i $input --itrace=i1i --ns -F $fields >out" | median)
	read -r time _ < <(measure_ours -i "$input" --threads 2 --format=records)
	report_share records 0.1 'perf script'
}

section source '%-14s %7s %5s  %-24s %7s %6s  %s' source s MiB against s share goal
compare spe-table 1.5 spe-2000000 --format=instructions --itrace=M
race_records
compare instructions 2 cc1-default --format=instructions --format=llvm
compare pprof 2 cc1-default '--format=pprof --itrace=i673i' --itrace=i673ig1024

# flat_memory FORMAT SMALL LARGE
flat_memory() {
	local small large

	wanted flat || return 0
	read -r _ small < <(runs=1 measure_ours -i "$(input "$2")" --threads 2 --format="$1")
	read -r _ large < <(runs=1 measure_ours -i "$(input "$3")" --threads 2 --format="$1")
	row flat "$1" "$2" "$(fixed 0 "$small")" "$3" "$(fixed 0 "$large")" \
		"$(fixed 2 "$large / $small")" "$(verdict 1.25 "$large / $small <= 1.25")"
}

section source '%-14s %-13s %-12s %5s  %-13s %5s %7s  %s' source format small MiB large MiB growth goal
flat_memory instructions spe-2000000 spe-20000000
flat_memory records spe-2000000 spe-20000000
flat_memory pprof spe-2000000 spe-20000000
flat_memory instructions branchy-40 branchy-400

compare_instructions() {
	local differences

	wanted executions || return 0
	"$BUILT/tests/mkcapture" profile --instructions "$(input cc1.run)" | sort >cc1.executions
	run_once "$BUILT/traceinject" -i "$(input cc1-default)" -o out --format=instructions --binary "$cc1"
	differences=$(awk -F , -v OFS=, 'NR > 1 { print $2, $(NF - 10), $(NF - 9) }' out | sort |
		comm -3 - cc1.executions | wc -l)
	row executions cc1-default "$(wc -l <cc1.executions)" "$differences"
	[ "$differences" = 0 ] || status=1
}

section source '%-14s %-12s %16s %12s' source input "emulator's rows" differences
compare_instructions
