core_sources += files('port.c')
