# shellcheck shell=bash
# Bash completion for gpuwhy. Commands and options are read from its --help.

_gpuwhy_offer() { mapfile -t COMPREPLY < <(compgen -W "$1" -- "$2"); }

# Hands the words from number $1 on, which are the job's own command line, to that command's completion.
_gpuwhy_job() {
    if declare -F _command_offset >/dev/null; then
        _command_offset "$1"
    elif ((COMP_CWORD == $1)); then
        mapfile -t COMPREPLY < <(compgen -c -- "${COMP_WORDS[$1]}")
    fi
}

_gpuwhy() {
    local program=${1/#\~/$HOME} word=$2 previous=$3 command=${COMP_WORDS[1]} help i
    COMPREPLY=()
    if ((COMP_CWORD == 1)); then
        _gpuwhy_offer "--help --version $("$program" --help | sed -nE '/^commands:/,$s/^  ([a-z]+) .*/\1/p')" "$word"
        return
    fi
    for ((i = 2; i < COMP_CWORD; i++)); do
        if [[ $command == run && ${COMP_WORDS[i]} == -- ]]; then
            _gpuwhy_job $((i + 1))
            return
        fi
    done

    help=$("$program" "$command" --help 2>/dev/null)
    if [[ $previous == --format ]]; then
        local formats='text|json|markdown|html|perfetto|pprof|speedscope|csv|smonitor'
        _gpuwhy_offer "$(grep -owE "$formats" <<<"$help" | sort -u)" "$word"
    elif [[ $word == -* ]]; then
        _gpuwhy_offer "--help $(grep -oE '[[ ]--[a-z][a-z-]+' <<<"$help" | cut -c 2- | sort -u)" "$word"
    elif [[ $command == explain || $previous == --suppress ]]; then
        _gpuwhy_offer "$("$program" explain | grep -oE '^[a-z][a-z-]+')" "$word"
    elif [[ $command == attach && $previous == attach ]]; then
        _gpuwhy_offer "$(ps -u "$UID" -o pid=)" "$word"
    fi
}

complete -o default -F _gpuwhy gpuwhy
