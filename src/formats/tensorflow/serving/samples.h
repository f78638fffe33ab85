/* The least that an op which decodes strings can work with. A failure is left in the reader. */
#pragma once

#include "model/graph/walk.h"
#include "model/needs.h"

/* For the step's first input. Empty if any string will do, or none is known that does. */
struct sample sample_for(const struct step *step, struct reader *reader, struct arena *arena);

/* In the alphabet for URLs, the only one that DecodeBase64 takes. */
struct sample sample_in_base64(struct sample sample, struct reader *reader, struct arena *arena);
