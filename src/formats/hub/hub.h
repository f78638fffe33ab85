/* Hugging Face's folders. Their weights are in other formats, so the only models that this one
 * opens itself are diffusers' pipelines. */
#pragma once

#include "model/format.h"

extern const struct format hub_format;
