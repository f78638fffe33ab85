/* TFRecord files: records, each with a checksum of its length and one of its data. */
#pragma once

#include "formats/protobuf/wire.h"

/* Verifies the next record and steps over it. False at the end, or with the reader failed. As in
 * TensorFlow, bytes too few for a header are the end. */
bool tfrecord_next(struct wire *file, struct wire *record);
