install_man('smfs.1', 'smtool.1', 'smfs-tree.7')
