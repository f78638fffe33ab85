executable('minimal-fuse', 'minimal_fuse.c', dependencies: fuse)
