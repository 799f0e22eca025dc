# shellcheck shell=bash
# The steps of a case: making a recording for $machine, decoding it, and judging the findings.

# record PHASE OPTION...: writes perf.data, with the kcore, and has `decode` read it.
record() {
	boot=$BOOTS/$machine path=$boot/$1.path
	rm -rf perf.data
	mkdir perf.data
	ln -s "$boot/real.data/kcore_dir" perf.data
	"$BUILT/tests/mkcapture" system "${@:2}" -o perf.data/data --traced traced \
		"$boot/real.data" "$path"
	decoder=("$TRACEINJECT" -q --code-dir "$boot/root" --code-dir "$boot/build-ids" -i perf.data)
}

add_vmlinux() {
	decoder+=(-k "$CACHE/${machine%-kpti}/vmlinux")
}

replace_kcore_with_vmlinux() {
	mv perf.data/data data
	rm -r perf.data
	mv data perf.data
	add_vmlinux
}

decode() {
	"${decoder[@]}" "$@"
}

# table_cell ROW COLUMN: of the function table. The row is a regular expression.
table_cell() {
	decode --format=functions -o - | awk -F, -v row="$1" -v column="$2" '$0 ~ row { print $column }'
}

# compare [COMMAND]: the command must end with traceinject and its options.
compare() {
	echo "${1:-${decoder[*]@Q}}" >traceinject-command
	"$BUILT/tests/compare_system" "$boot/real.data" "$path" traced "$(cat traceinject-command)" \
		>findings
	grep '^#' findings || true
}

note() {
	echo "$1 $2" >>findings
}

# A function that nobody called is not listed. Any other finding that is absent fails its condition.
finding() {
	awk -v name="$1" 'BEGIN { value = name ~ /^calls\.[a-z]*\./ ? 0 : "(absent!)" }
		$1 == name && NF == 2 { value = $2 } END { print value }' findings
}

# Each argument is a condition in the shell's arithmetic, with findings in braces.
expect() {
	local condition figures

	for condition; do
		figures=$condition
		while [[ $figures =~ \{([^}]*)\} ]]; do
			figures=${figures/"${BASH_REMATCH[0]}"/$(finding "${BASH_REMATCH[1]}")}
		done
		((figures)) || echo "expected $condition, but it is $figures" | tee -a failed
	done
}

# What a case that has passed shows of its findings.
outline() {
	local shown='^(kernel\.(ran|lost|invented)|user\.ran|(chains|stacks)\.right|(main|worker|entries)\.)'

	grep -E "$shown" findings | paste -sd, | sed 's/,/, /g'
}
