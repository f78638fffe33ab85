/* TFRecord files: records, each with a checksum of its length and one of its data. */
#pragma once

#include "format/wire.h"

/* Verifies the next record and steps over it. False at the end, or with the reader failed. */
bool tfrecord_next(struct wire *file, struct wire *record);
