# shellcheck shell=bash
# The rows of scripts/bench that are about folders of recordings.

# Prints a folder of so many recordings of cc1's start, of ten lengths up to 10 million instructions.
archive_of() {
	local folder=archive-$1 index length

	if [ ! -d "$folder" ]; then
		mkdir -p "new-$folder"
		for ((index = 0; index < $1; index++)); do
			length=$((index % 10 + 1))
			ln -f "$(input "start-$length")" "new-$folder/$index.data"
		done
		mv "new-$folder" "$folder"
	fi
	echo "$folder"
}

# Prints the median seconds of a command that writes to the folder `converted`.
time_afresh() {
	local run

	for ((run = 0; run < runs; run++)); do
		rm -rf converted
		mkdir converted
		time_runs 1 0 "$@"
	done | median
}

sparse=--itrace=i100000il64
convert_folder=("$BUILT/traceinject" -q -o converted)

# against_xargs GOAL [OPTION]
against_xargs() {
	local folder theirs ours goal=$1

	wanted xargs || return 0
	folder=$(archive_of 200)
	theirs=$(time_afresh sh -c "ls $folder |
		xargs -P $(nproc) -I {} '$BUILT/traceinject' -q ${2:-} -i $folder/{} -o converted/{}")
	ours=$(time_afresh "${convert_folder[@]}" "${@:2}" "$folder")
	[ "$goal" = - ] || goal=$(verdict "$goal" "$theirs / $ours >= $goal")
	row xargs 'xargs -P over 200, s' "$(fixed 2 "$theirs")" 'one run, s' "$(fixed 2 "$ours")" \
		"$(fixed 2 "$theirs / $ours")" "$goal, with ${2:-the automatic period}"
}

second_run() {
	local folder first second

	wanted rerun || return 0
	folder=$(archive_of 1000)
	first=$(runs=1 time_afresh "${convert_folder[@]}" "$sparse" "$folder")
	second=$(time_runs "$runs" 0 "${convert_folder[@]}" "$sparse" "$folder" | median)
	row rerun 'first run over 1000, s' "$(fixed 2 "$first")" 'second, s' "$(fixed 3 "$second")" \
		"$(fixed 3 "$second / $first")" "$(verdict 0.1 "$second / $first < 0.1")"
}

peak_for_files() {
	rm -rf converted
	run_once "${watch_memory[@]}" "${convert_folder[@]}" "$sparse" "$(archive_of "$1")"
	last_peak
}

many_files() {
	local few many

	wanted files || return 0
	few=$(peak_for_files 100) many=$(peak_for_files 1000)
	row files '100 files, MiB' "$(fixed 0 "$few")" '1000, MiB' "$(fixed 0 "$many")" \
		"$(fixed 2 "$many / $few")" "$(verdict 1.25 "$many / $few <= 1.25")"
}

section archive '%-8s %-23s %7s  %-11s %7s %6s  %s' archive '' '' '' '' ratio goal
against_xargs 2 "$sparse"
runs=1 against_xargs -
second_run
many_files
rm -rf converted
