/* Writes a folder that from_pretrained loads: safetensors, the config, and the files beside them.
 */
#pragma once

#include "formats/writing/writer.h"

extern const struct writer hub_writer;
