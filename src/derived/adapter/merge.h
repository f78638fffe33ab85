/* -o adapter=DIR */
#pragma once

#include "model/model.h"

/* Replaces `*model` by itself with the LoRA adapter at that path merged, as peft merges it. */
bool merge_adapter(struct model **model, const char *adapter_path, struct error *error);
