# shellcheck shell=bash
# The rows of scripts/bench that are about flame graphs, function tables and timelines.

format_section calls
race_format folded 25 - i10000ig64 --format=folded
race_format functions 25 - i10000ig64 --format=functions

# timeline_row WHERE [OPTION]...
timeline_row() {
	local time peak

	read -r time peak < <(measure_ours -i cc1-default --threads 2 --format=timeline "${@:2}")
	row timeline "$1" "${*:2}" "$(fixed 3 "$time")" "$(fixed 0 "$peak")" \
		"$(fixed 0 "$(size_of out) / 1e6")"
}

timelines() {
	local span window first

	wanted timeline || return 0
	run_once "$BUILT/traceinject" -i "$(input cc1-default)" -o out --summary summary.json
	span=$(jq '.span | (.last_ns | tonumber) - (.first_ns | tonumber) | . / 1000 | floor' summary.json)
	for window in start:0 middle:$((span / 2)) end:$((span - 1000)); do
		first=${window#*:}
		timeline_row "${window%:*}" --time "+${first}us,+$((first + 1000))us"
	done
	timeline_row tenth --time "+0us,+$((span / 10))us" --min-duration 0
	timeline_row all --min-duration 0
	timeline_row all
}

section calls '%-10s %-7s %-42s %7s %5s %7s' calls part options s MiB 'out MB'
timelines
