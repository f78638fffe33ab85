# Completion for smfs(1).

# Usage: _smfs_option WORD. Completes the last of the options that the word joins with commas.
_smfs_option() {
    local option=${1##*,} typed=${1##*=}
    local options='adapter= all allow_other allow_root auto_unmount average direct_io gid=
        layout=pytorch minus= names nest nonempty noverify tags= uid= umask= variant='
    # Readline replaces only what follows the last equals sign.
    case $option in
    adapter=*) cur=$typed _filedir -d ;;
    minus=*) cur=$typed _filedir ;;
    layout=*) mapfile -t COMPREPLY < <(compgen -W pytorch -- "$typed") ;;
    variant=*) mapfile -t COMPREPLY < <(compgen -W 'bf16 fp16' -- "$typed") ;;
    *=*) ;;
    *)
        mapfile -t COMPREPLY < <(compgen -P "${typed%"$option"}" -W "$options" -- "$option")
        [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace
        ;;
    esac
}

_smfs() {
    # shellcheck disable=SC2034 # _init_completion sets all four
    local cur prev words cword
    _init_completion -n = || return

    if [[ $prev == -o ]]; then
        _smfs_option "$cur"
    elif [[ $cur == -* ]]; then
        mapfile -t COMPREPLY < <(compgen -W '-d -f -o -s --help --version' -- "$cur")
    else
        _filedir
    fi
}

complete -F _smfs smfs
