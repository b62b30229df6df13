# shellcheck shell=bash
# Bash completion for harmonium. It learns the commands, options and values from --help.

# Prints the words that may follow the arguments, or fails if a file's name does.
_harmonium_words() {
    local program=$1 verb=$2 previous=$3 current=$4 line names hint options=
    local option_line='^  (-[-a-z]+(, -[-a-z]+)?)( ([^ ]+))?'
    if [[ -z $verb || $verb == help ]]; then
        "$program" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z-]*\) .*/\1/p'
        [[ $verb ]] || echo help --help --version
        return 0
    fi
    while IFS= read -r line; do
        [[ $line =~ $option_line ]] || continue
        names=" ${BASH_REMATCH[1]/,/} " hint=${BASH_REMATCH[4]}
        if [[ $hint && $names == *" $previous "* ]]; then
            [[ $hint =~ ^(FILE|DATA|MODEL)$ ]] && return 1
            hint=${hint%%\[*}
            [[ $hint != *\|* ]] || echo "${hint//|/ }"
            return 0
        fi
        options+=$names
    done < <("$program" "$verb" --help)
    [[ $current == -* ]] && printf '%s\n' "$options"
}

_harmonium() {
    local verb='' current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} words
    ((COMP_CWORD == 1)) || verb=${COMP_WORDS[1]}
    # Bash parts --name=value into three words.
    if [[ $current == = ]]; then
        current=
    elif [[ $previous == = ]]; then
        previous=${COMP_WORDS[COMP_CWORD - 2]}
    fi
    COMPREPLY=()
    if words=$(_harmonium_words "${1/#\~\//$HOME/}" "$verb" "$previous" "$current" 2>/dev/null); then
        mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
    else
        compopt -o default
    fi
}

complete -F _harmonium harmonium
