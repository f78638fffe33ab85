/* What torch.distributed.checkpoint saves: a folder in which each rank has written its pieces of
 * the tensors, and a .metadata that says where they all are. */
#pragma once

#include "model/format.h"

extern const struct format dcp_format;
