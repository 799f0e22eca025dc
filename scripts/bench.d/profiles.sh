# shellcheck shell=bash
# The rows of scripts/bench that are about profiles for compilers.

cc1=$debian/usr/lib/gcc/aarch64-linux-gnu/12/cc1

format_section profiles
race_format exact 50 64 i1000il64 --format=llvm --binary "$cc1"

# Both routes end in llvm-profgen, as autofdo cannot read what perf inject writes. That needs debug
# information, which cc1 lacks.
whole_way() {
	local input program=$PWD/new-branchy theirs ours # the copy that ran

	wanted whole-way || return 0
	if ! command -v llvm-profgen-19 >/dev/null; then
		echo "whole-way: skipped, as llvm-19 is not installed"
		return
	fi
	input=$(input branchy-32)
	theirs=$(time_runs 1 0 sh -ec "
		$PERF inject -i $input -o out --itrace=$1 --strip
		llvm-profgen-19 --binary='$program' --perfdata=out --output=out.prof" | median)
	ours=$(time_runs "$runs" 0 sh -ec "
		'$BUILT/traceinject' -i $input -o out --format=llvm --binary '$program'
		llvm-profgen-19 --binary='$program' --unsymbolized-profile=out --use-offset=0 \
			--output=out.prof" | median)
	row whole-way "$input" "$1" "$(fixed 2 "$theirs")" "$(fixed 3 "$ours")" \
		"$(fixed 0 "$theirs / $ours")"
}

section profiles '%-10s %-11s %-16s %14s %11s %6s' profiles input "perf's --itrace" \
	"perf's way, s" 'our way, s' ratio
whole_way i100000il64
whole_way i1000il64

# A range ends where a thread's turn does, so the emulator's counts must know the turns.
compare_counts() {
	local turns=(--turn-steps 1M) differences

	wanted counts || return 0
	[ -s cc1.counts ] ||
		"$BUILT/tests/mkcapture" profile "${turns[@]}" "$(input cc1.run)" | sort >cc1.counts
	encode_as_linux "cc1-$1" out.data "${turns[@]}" --aux-size 1G >>inputs.log 2>&1
	run_once "$BUILT/traceinject" -i out.data -o out --format=bolt --binary "$cc1"
	rm out.data
	differences=$(sort out | comm -3 - cc1.counts | wc -l)
	row counts "cc1-$1" "$(wc -l <cc1.counts)" "$differences"
	[ "$differences" = 0 ] || status=1
}

section profiles '%-10s %-12s %17s %12s' profiles input "emulator's lines" 'differences'
for encoding in default untimed returns cycles frames all; do
	compare_counts "$encoding"
done
