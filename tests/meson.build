if fuse.found()
  subdir('bench')
endif
