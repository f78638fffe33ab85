/* What TF Serving's REST API can spell in JSON. */
#pragma once

#include "base/buffer.h"
#include "model/graph/signature.h"

/* Appends why it cannot call the signature, and returns whether there is such a reason. */
bool explain_no_rest_request(struct buffer *out, const struct signature *signature);

/* Whether a reply gives the signature's output without its name. */
bool has_bare_reply(const struct signature *signature);
