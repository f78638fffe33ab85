/* An OCDBT database. The input is cut into the bodies of its manifest and of two nodes, which are
 * padded to one size and given a sound header and checksum. */
#include "base/crc32c.h"
#include "folder.h"
#include "whole_tree.h"

#define BODY_SIZE 512
#define ENVELOPE_SIZE 18

static void add_file(struct folder *folder, const char *name, const char *magic, struct span rest)
{
    AUTO(buffer_free) struct buffer file = {0};
    struct span body = span_head(rest, BODY_SIZE);
    buffer_add_text(&file, magic);
    buffer_add_integer(&file, BODY_SIZE + ENVELOPE_SIZE, sizeof(uint64_t));
    buffer_add_repeated(&file, 0, 2); /* its version, and no compression */
    buffer_add_span(&file, body);
    buffer_add_repeated(&file, 0, BODY_SIZE - body.size);
    buffer_add_integer(&file, crc32c(0, file.data, file.size), sizeof(uint32_t));
    folder_add(folder, name, buffer_span(&file));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span input = span_of_input(data, size);
    AUTO(folder_remove) struct folder folder = folder_new();
    add_file(&folder, "manifest.ocdbt", "\x0C\xDB\x3A\x2A", input);
    add_file(&folder, "shard1", "\x0C\xDB\x20\xDE", span_from(input, BODY_SIZE));
    add_file(&folder, "shard2", "\x0C\xDB\x20\xDE", span_from(input, (size_t)2 * BODY_SIZE));
    fuzz_tree(folder.path, VERIFY_SMALL_FIRST);
    return 0;
}
