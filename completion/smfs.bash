# Completion for smfs(1).

_smfs() {
    # shellcheck disable=SC2034 # _init_completion sets all four
    local cur prev words cword
    _init_completion -n = || return

    if [[ $prev == -o ]]; then
        local options='adapter= all allow_other allow_root auto_unmount average direct_io gid=
            layout=pytorch minus= names nest nonempty noverify tags= uid= umask= variant='
        mapfile -t COMPREPLY < <(compgen -W "$options" -- "${cur##*,}")
        # Readline replaces only what follows the last equals sign.
        local typed=${cur##*=}
        COMPREPLY=("${COMPREPLY[@]/#/"${typed%"${typed##*,}"}"}")
        [[ $cur != *=* || $typed == *,* ]] || COMPREPLY=()
        [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace
    elif [[ $cur == -* ]]; then
        mapfile -t COMPREPLY < <(compgen -W '-d -f -o -s --help --version' -- "$cur")
    else
        _filedir
    fi
}

complete -F _smfs smfs
