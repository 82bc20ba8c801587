# Completion for tpcd. The words come from the program's own help.

_tpcd() {
    local program=$1 word=$2 previous=$3 words
    if ((COMP_CWORD == 1)); then
        words=$("$program" --help | awk '/^Commands:/ { on = 1; next } !NF { on = 0 } on { print $1 }')
    elif [[ $previous == --set ]]; then
        words=$("$program" config | awk -F'[][ ]' '/^\[/ { section = $2 } /^[a-z]/ { print section "." $1 "=" }')
        compopt -o nospace 2>/dev/null
    elif [[ $word == -* ]]; then
        words=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null | grep -oP '^  (-., |    )\K--[a-z0-9-]+')
    elif [[ $previous == --* ]]; then
        words=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null |
            grep -oP -- "^  (-., |    )\Q$previous\E \K\S+\|\S+" | tr '|' ' ')
    fi
    mapfile -t COMPREPLY < <(compgen -W "${words-}" -- "$word")
}

complete -o default -F _tpcd tpcd
