/* Writes npz: an uncompressed zip64 archive of .npy files. */
#pragma once

#include "formats/writing/export.h"

extern const struct export_format npz_export;
extern const struct writer npz_writer;
