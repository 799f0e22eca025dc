# shellcheck shell=bash
# Bash completion for traceinject. The options, and what each takes, come from its --help.

_traceinject_offer() {
	mapfile -t COMPREPLY < <(compgen "$@")
}

# Prints what follows an option's name in the help, such as " FILE" or "=this|that".
_traceinject_value() {
	local line pattern='^  ((-.), |    )(--[a-z-]+)([=[][^ ]*| [A-Z][^ ]*)?'

	while IFS= read -r line; do
		if [[ $line =~ $pattern && -n $2 && ($2 == "${BASH_REMATCH[2]}" || $2 == "${BASH_REMATCH[3]}") ]]; then
			echo "${BASH_REMATCH[4]}"
		fi
	done <<<"$1"
}

_traceinject() {
	local word=$2 option=$3 help value is_attached=

	# Bash makes a word of the "=" in --option=value.
	if [ "$word" = "=" ] || [ "${COMP_WORDS[COMP_CWORD]}" = "=" ]; then
		word='' is_attached=yes
	elif [ "$option" = "=" ]; then
		option=${COMP_WORDS[COMP_CWORD - 2]} is_attached=yes
	fi
	help=$("$1" --help 2>/dev/null)
	value=$(_traceinject_value "$help" "$option")
	# An optional value needs the "=".
	[[ $value != \[* || -n $is_attached ]] || value=

	case $value in
	" FILE")
		compopt -o filenames 2>/dev/null
		_traceinject_offer -f -- "$word"
		;;
	" DIR"*)
		compopt -o filenames 2>/dev/null
		_traceinject_offer -d -- "$word"
		;;
	=*) _traceinject_offer -W "${value//[=|]/ }" -- "$word" ;;
	"[=LETTERS]") _traceinject_offer -W 'i1000i i1000ig i1000il64 i100000il64 b bl M' -- "$word" ;;
	?*) COMPREPLY=() ;;
	*)
		# Where no option fits, a recording or folder may.
		compopt -o default 2>/dev/null
		_traceinject_offer -W "$(grep '^ *-' <<<"$help" | grep -oE -e '--[a-z][a-z-]*' | sort -u)" \
			-- "$word"
		;;
	esac
}

complete -F _traceinject traceinject
