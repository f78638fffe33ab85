foreach program : fuse.found() ? ['smfs', 'smtool'] : ['smtool']
  install_data(program + '.bash',
    rename: program,
    install_dir: get_option('datadir') / 'bash-completion/completions',
  )
  install_data('_' + program, install_dir: get_option('datadir') / 'zsh/site-functions')
endforeach
