#include "archive/zstd.h"

#include "base/interrupt.h"

#include <zstd.h>
#include <zstd_errors.h>

#define LEAST_ROOM (4 * KIB)

static void free_context(ZSTD_DCtx **context)
{
    ZSTD_freeDCtx(*context);
}

static bool fail_to_decompress(const char *what, const char *cause, struct error *error)
{
    return fail(error, ERROR_DAMAGED, "%s does not decompress (%s); " COPY_AGAIN, what, cause);
}

bool zstd_decompress(struct span packed, size_t limit, struct buffer *out, const char *what,
                     struct error *error)
{
    AUTO(free_context) ZSTD_DCtx *context = ZSTD_createDCtx();
    if (!context)
        return fail_memory(error);
    ZSTD_inBuffer input = {.src = packed.data, .size = packed.size};
    size_t produced = 0;
    while (keep_going(error)) {
        /* The room doubles, so a false size in a frame cannot make it allocate. */
        size_t room = MIN(MAX(produced, LEAST_ROOM) - 1, limit - produced) + 1;
        ZSTD_outBuffer output = {.dst = buffer_room(out, room), .size = room};
        if (!output.dst)
            return fail_memory(error);
        size_t status = ZSTD_decompressStream(context, &output, &input);
        if (ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation)
            return fail_memory(error);
        if (ZSTD_isError(status))
            return fail_to_decompress(what, ZSTD_getErrorName(status), error);
        out->size += output.pos;
        produced += output.pos;
        if (produced > limit)
            return fail_over_limit(error, what, limit, "bytes once it is decompressed");
        if (input.pos < input.size)
            continue;
        if (status == 0)
            return true;
        if (output.pos < output.size)
            return fail_to_decompress(what, "it ends too soon", error);
    }
    return false;
}
