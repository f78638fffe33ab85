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

_smtool() {
    local cur prev words cword split
    _init_completion -s || return
    local command=${words[1]} choices=''

    if ((cword == 1)); then
        choices='info show ls cat cp check diff match history edit --help --version'
    elif [[ $prev == --match ]]; then
        choices='path name content'
    elif [[ $prev == -o ]]; then
        choices='adapter= average layout=pytorch minus= names nest noverify tags= variant='
        [[ $command != @(info|check|ls|cat|cp) ]] || choices+=' all'
    elif [[ $prev == --cast ]]; then
        choices='bfloat16 float16 float32 float64'
    elif [[ $prev == --plot ]]; then
        _filedir svg
        return
    elif [[ $prev == --@(atol|rtol|deny|drop|keep|rename|set|shard-size|sub) || $split == true ]]; then
        return
    elif [[ $cur == -* ]]; then
        case $command in
        info) choices='--json --html' ;;
        show) choices='--all --npy' ;;
        ls) choices='-l -R' ;;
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
        [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace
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
        _smtool_inside "${cur//\\/}" "${words[0]/#\~\//$HOME/}" "${options[@]}" -- "${model/#\~\//$HOME/}"
        ;;
    *) _filedir ;;
    esac
}

complete -F _smtool smtool
