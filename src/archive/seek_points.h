/* The inflater's state at points spread evenly over all that the process has inflated, in a fixed
 * amount of memory. They are an index and no cache: use does not decide which of them stay. Any
 * thread may call these. */
#pragma once

#include "archive/inflater.h"

/* Offers the state at the start of the block with that number. Few are kept. */
void seek_point_offer(const struct deflate_stream *stream, uint64_t number,
                      const struct inflater *inflater);

/* Copies the last point after block `after` and up to block `last`, and returns its number; or 0 if
 * there is none. */
uint64_t seek_point_between(const struct deflate_stream *stream, uint64_t after, uint64_t last,
                            struct inflater *inflater);

void seek_points_forget(const struct deflate_stream *stream);
