# shellcheck shell=bash
# The rows of scripts/bench that time this build beside the last release. Unlike a ratio to perf,
# such a gain holds on any host.

# Builds the release once, and prints the path of its command.
release_command() {
	local folder=$BUILT/bench/release-$release

	if [ ! -x "$folder/build/traceinject" ]; then
		mkdir -p "$folder"
		git -C "$top" archive "$release" | tar -x -C "$folder"
		make -s -j"$JOBS" -C "$folder" BUILD=build build/traceinject >&2
	fi
	echo "$folder/build/traceinject"
}

# Prints the median of the turns' gains, and half the distance between their quartiles.
gain_and_noise() {
	paste release.times ours.times | awk '{ print ($2 - $1) / ($4 - $3) }' | sort -g | awk '
		{ gain[NR] = $1 }
		END { print gain[int((NR + 1) / 2)], (gain[NR - int(NR / 4)] - gain[1 + int(NR / 4)]) / 2 }'
}

# against_release ROW GOAL INPUT THREADS [OPTION]...
against_release() {
	local arguments theirs turn gain noise tolerate=()

	wanted "$1" || return 0
	[[ $3 != juno-* || -d $juno ]] || return 0
	arguments=(-q -o out -i "$(input "$3")" --threads "$4" "${@:5}")
	add_code_options arguments "$3"
	# Without any code, the command ends in an error that says so.
	# shellcheck disable=SC2016 # it is for that shell
	[ "$3" != linux-bare ] || tolerate=(sh -c '"$@" || [ $? = 1 ]' sh)
	theirs=$(release_command)
	rm -f ./*.times
	for ((turn = 0; turn < 2 * runs + 1; turn++)); do
		time_runs 1 0 "${tolerate[@]}" "$theirs" "${arguments[@]}" >>release.times
		time_runs 1 0 "${tolerate[@]}" "$BUILT/traceinject" "${arguments[@]}" >>ours.times
	done
	read -r gain noise < <(gain_and_noise)
	row "$1" "$3" "$4" "${5:-}" "$(fixed 3 "$(median <release.times)")" \
		"$(fixed 3 "$(median <ours.times)")" "$(fixed 2 "$gain")" "$(fixed 2 "$noise")" \
		"$(verdict "$2" "$gain + $noise >= $2")"
}

release_section() {
	section "$1" '%-14s %-15s %7s  %-21s %9s %7s %5s %6s  %s' "$1" input threads job \
		'release s' 'our s' gain noise goal
}

# The last millisecond but one of cc1's trace.
late_window() {
	local end

	run_once "$BUILT/traceinject" -i "$(input cc1-default)" -o out --summary summary.json
	end=$(jq '.span.last_ns / 1e6 | floor' summary.json)
	fixed 3 "($end - 2) / 1000"
	echo ",$(fixed 3 "($end - 1) / 1000")"
}

release_section gains
against_release plain-gain 1.7 cc1-default 1
against_release linux-gain 5 linux-bare 1 --itrace=i100000il64
against_release linux-gain 4 linux-vmlinux 1 --itrace=i100000il64
against_release linux-gain 1.8 linux-kcore 1 --itrace=i100000il64
if wanted window-gain; then
	against_release window-gain 5 cc1-default 1 --time="$(late_window)" --itrace=i100000il64
fi
against_release decode-gain 1.25 cc1-default 1 --itrace=i100000il64
against_release decode-gain 1.3 cc1-returns 1 --itrace=i100000il64
against_release formats-gain 1.4 cc1-default 2 --format=llvm --binary "$cc1"
against_release formats-gain 1.4 cc1-default 2 --format=folded
against_release formats-gain 1.4 cc1-default 2 --format=timeline

release_section release
for program in cc1 python; do
	against_release sparse-gain 1 "$program-default" 2 --itrace=i100000il64
	for encoding in default fourth untimed returns cycles frames wide all kernel; do
		against_release sparse-gain 1 "$program-$encoding" 1 --itrace=i100000il64
	done
done
for name in branchy juno ete dynamic loops cycles returns; do
	against_release sparse-gain 1 "$name-32" 2 --itrace=i100000il64
done
for name in aux-100000 processes-10000 cpus-100; do
	against_release sparse-gain 1 "$name" 2 --itrace=i100000il64
done
against_release samples-gain 1 cc1-default 2 --itrace=i1000il64
against_release samples-gain 1 branchy-32 2 --itrace=i1000il64
against_release samples-gain 1 branchy-32 2 -z --itrace=i1000il64
against_release samples-gain 1 branchy-4 2 --itrace=b
against_release samples-gain 1 branchy-4 2 --decoder=opencsd --itrace=i100000il64
against_release samples-gain 1 spe-2000000 2 --itrace=M
against_release stacks-gain 1 branchy-32 2 --itrace=i10000ig16
for threads in 1 2; do
	for job in --itrace=i10000ig64 --format=folded --format=functions --format=timeline; do
		against_release stacks-gain 1 cc1-default "$threads" "$job"
	done
done
