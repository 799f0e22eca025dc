# shellcheck shell=bash
# Bash completion for traceinject. The options come from its --help.

_traceinject_offer() {
	mapfile -t COMPREPLY < <(compgen "$@")
}

_traceinject() {
	local word=$2 option=$3

	# Bash makes a word of the "=" in --option=value.
	if [ "$word" = "=" ]; then
		word=
	elif [ "$option" = "=" ]; then
		option=${COMP_WORDS[COMP_CWORD - 2]}
	elif [ "$option" = --itrace ] && [ "${COMP_WORDS[COMP_CWORD]}" != "=" ]; then
		option= # its value is optional, and needs the "="
	fi

	case $option in
	-i | --input | -o | --output | -k | --vmlinux | --kallsyms | --guestvmlinux | --summary | --binary)
		compopt -o filenames 2>/dev/null
		_traceinject_offer -f -- "$word"
		;;
	--code-dir | --save-code | --symfs | --buildid-dir)
		compopt -o filenames 2>/dev/null
		_traceinject_offer -d -- "$word"
		;;
	--decoder) _traceinject_offer -W 'auto portable opencsd' -- "$word" ;;
	--format)
		_traceinject_offer -W 'perf autofdo llvm bolt folded functions timeline' -- "$word"
		;;
	--autofdo) _traceinject_offer -W 'current 0.19' -- "$word" ;;
	--weight) _traceinject_offer -W 'instructions time' -- "$word" ;;
	--dump) _traceinject_offer -W 'packets flow' -- "$word" ;;
	--brbe) _traceinject_offer -W 'mend keep' -- "$word" ;;
	--itrace) _traceinject_offer -W 'i1000i i1000ig i1000il64 i100000il64 b bl M' -- "$word" ;;
	--threads | --shard | --max-loss | --min-duration | --time | -C | --cpu | --pid | --tid)
		COMPREPLY=()
		;;
	*)
		# Where no option fits, a recording or folder may.
		compopt -o default 2>/dev/null
		_traceinject_offer -W "$("$1" --help 2>/dev/null | grep '^ *-' |
			grep -oE -e '--[a-z][a-z-]*' | sort -u)" -- "$word"
		;;
	esac
}

complete -F _traceinject traceinject
