#include "archive/seek_points.h"

#include "base/thread.h"

#define MOST_POINTS 192  /* each takes 85 KiB, so these come to 16 MiB */
#define CLOSEST_POINTS 4 /* in blocks */

struct seek_point {
    const struct deflate_stream *stream;
    uint64_t number; /* of the block that it starts; 0 if the point is unused */
    struct inflater *inflater;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct seek_point points[MOST_POINTS];

/* A point at a multiple of 2^n blocks gives way only to one at a multiple of 2^(n+1), so the
 * points stay evenly spread as they thin out. */
static int rank_of(uint64_t number)
{
    return __builtin_ffsll((long long)number);
}

void seek_point_offer(const struct deflate_stream *stream, uint64_t number,
                      const struct inflater *inflater)
{
    if (number % CLOSEST_POINTS || inflater->end != STREAM_GOES_ON)
        return;
    HOLD(&lock);
    struct seek_point *lowest = points;
    for (struct seek_point *point = points; point < points + MOST_POINTS; point++) {
        if (point->stream == stream && point->number == number)
            return;
        if (rank_of(point->number) < rank_of(lowest->number))
            lowest = point;
    }
    if (rank_of(lowest->number) >= rank_of(number))
        return;
    if (!lowest->inflater)
        lowest->inflater = malloc(sizeof *lowest->inflater);
    if (!lowest->inflater)
        return;
    lowest->stream = stream;
    lowest->number = number;
    *lowest->inflater = *inflater;
}

uint64_t seek_point_between(const struct deflate_stream *stream, uint64_t after, uint64_t last,
                            struct inflater *inflater)
{
    HOLD(&lock);
    const struct seek_point *found = NULL;
    for (const struct seek_point *point = points; point < points + MOST_POINTS; point++) {
        if (point->stream == stream && point->number > after && point->number <= last) {
            found = point;
            after = point->number;
        }
    }
    if (!found)
        return 0;
    *inflater = *found->inflater;
    return found->number;
}

void seek_points_forget(const struct deflate_stream *stream)
{
    HOLD(&lock);
    for (struct seek_point *point = points; point < points + MOST_POINTS; point++) {
        if (point->stream == stream) {
            free(point->inflater);
            *point = (struct seek_point){0};
        }
    }
}
