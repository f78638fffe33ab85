# Completion for smtool(1). Paths inside a model come from smtool itself.

# Usage: _smtool_inside WORD PROGRAM ARGUMENT...
_smtool_inside() {
    local word=$1 program=$2 folder='' kind name
    shift 2
    [[ $word != */* ]] || folder=${word%/*}/
    while read -r kind _ _ _ name; do
        [[ $kind != l* ]] || name=${name%% -> *}
        [[ $folder$name == "$word"* ]] || continue
        # Names come from the model, so the shell must take none of their characters as its own.
        printf -v name %q "$folder$name"
        [[ $kind != [dl]* || ($kind == l* && $folder == assets*) ]] || name+=/
        COMPREPLY+=("$name")
    done < <("$program" ls -l "$@" "$folder" 2>/dev/null)
    [[ ${COMPREPLY[0]-} != */ ]] || compopt -o nospace
}

# Usage: _smtool_last WORD CHOICES. Completes the last of the items that the word joins with commas.
_smtool_last() {
    # Readline replaces only what follows the last equals sign.
    local item=${1##*,} typed=${1##*=}
    mapfile -t COMPREPLY < <(compgen -P "${typed%"$item"}" -W "$2" -- "$item")
    [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace
}

# Usage: _smtool_option WORD COMMAND
_smtool_option() {
    local value=${1##*=} options='names nest noverify tags= variant='
    [[ $2 != @(info|check|ls|cat|cp) ]] || options+=' all'
    [[ $2 == history ]] || options+=' adapter= average layout=pytorch minus='
    case ${1##*,} in
    adapter=*) cur=$value _filedir -d ;;
    minus=*) cur=$value _filedir ;;
    layout=*) _smtool_last "$value" pytorch ;;
    variant=*) _smtool_last "$value" 'bf16 fp16' ;;
    *=*) ;;
    *) _smtool_last "$1" "$options" ;;
    esac
}

_smtool() {
    local cur prev words cword split
    _init_completion -s || return
    local program=${words[0]/#\~\//$HOME/} command=${words[1]} choices=''

    if ((cword == 1)); then
        choices='info show ls cat cp check diff match history edit --help --version'
    elif [[ $prev == --match ]]; then
        choices='path name content'
    elif [[ $prev == -o ]]; then
        _smtool_option "$cur" "$command"
        return
    elif [[ $prev == --deny ]]; then
        _smtool_last "$cur" "$("$program" check --help 2>/dev/null | sed -n '/^Codes:/,/^$/{s/^Codes://;p;}')"
        return
    elif [[ $prev == --set && $cur == *=* ]]; then
        cur=${cur##*=} _filedir npy
        return
    elif [[ $prev == --cast ]]; then
        choices='bfloat16 float16 float32 float64 float8_e4m3fn float8_e4m3fnuz float8_e4m3b11fnuz
            float8_e5m2 float8_e5m2fnuz'
    elif [[ $prev == --plot ]]; then
        _filedir svg
        return
    elif [[ $prev == --@(atol|rtol|drop|keep|rename|set|shard-size|sub) || $split == true ]]; then
        return
    elif [[ $cur == -* ]]; then
        case $command in
        info) choices='--json --html' ;;
        show) choices='--all --npy' ;;
        ls) choices='-l -R' ;;
        cp) choices='-r -R' ;;
        check) choices='--serving --deny --json' ;;
        history) choices='--json --tsv --plot' ;;
        diff) choices='--atol --rtol --match --weights --quick --compatible --graph --shapes --outline --lines --json' ;;
        match) choices='--atol --rtol --strict --json' ;;
        edit) choices='--weights --drop --keep --rename --sub --set --cast --shard-size --by-name --force -n' ;;
        esac
        choices+=' -o --help'
    fi
    if [[ $choices ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$cur")
        return
    fi

    local i operands=() options=()
    for ((i = 2; i < cword; i++)); do
        case ${words[i]} in
        -o) options+=(-o "${words[++i]}") ;;
        -*) ;;
        *) operands+=("${words[i]}") ;;
        esac
    done
    case $command:${#operands[@]} in
    ls:1 | cp:1 | cat:[1-9]*)
        local model=${operands[0]//[\\\'\"]/}
        _smtool_inside "${cur//\\/}" "$program" "${options[@]}" -- "${model/#\~\//$HOME/}"
        ;;
    *) _filedir ;;
    esac
}

complete -F _smtool smtool
