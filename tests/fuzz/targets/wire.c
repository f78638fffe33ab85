/* A binary SavedModel, meta graph or graph: sniffed, walked, decoded and printed. */
#include "formats/protobuf/message.h"
#include "formats/protobuf/text_parser.h"
#include "formats/protobuf/text_printer.h"
#include "formats/tensorflow/graph/dialect.h"
#include "formats/tensorflow/sniff.h"
#include "fuzz.h"
#include "saved_model.pb-c.h"

#define MOST_DEPTH 12

/* Walking through a window must give what walking in memory does. */
static void walk_both(struct wire windowed, struct wire direct, int depth)
{
    for (struct field a, b;;) {
        bool found = wire_next(&windowed, &a);
        REQUIRE(wire_next(&direct, &b) == found);
        if (!found)
            break;
        REQUIRE(a.tag == b.tag && a.value == b.value && windowed.at == direct.at);
        REQUIRE(a.body.at <= a.body.end && a.body.end <= windowed.at && direct.at <= direct.end);
        if (depth < MOST_DEPTH)
            walk_both(a.body, b.body, depth + 1);
    }
    /* A string need not be a message. */
    windowed.reader->failed = direct.reader->failed = false;
}

static void decode(const struct source *source, const ProtobufCMessageDescriptor *type)
{
    AUTO(arena_free) struct arena arena = {0};
    AUTO(buffer_free) struct buffer text = {0};
    struct error error = {0};
    AUTO(reader_free) struct reader reader = reader_on(source, &error);
    struct wire message = wire_on(&reader, whole_of(source));
    if (!message_unpack(message, type, &arena))
        require_explained(&error);
    reader.failed = false;
    if (!text_print(&text, message, type, &tf_dialect))
        return;
    struct source printed = source_in_memory(buffer_span(&text), "printed");
    REQUIRE(text_parse(&printed, type, &arena, &error));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct windowed_source file = windowed_source(span_of_input(data, size));
    struct source memory = source_in_memory(span_of_input(data, size), "input");
    struct error error;
    struct content content;
    REQUIRE(sniff(&file.source, &content, &error));

    AUTO(reader_free) struct reader windowed = reader_on(&file.source, &error);
    AUTO(reader_free) struct reader direct = reader_on(&memory, &error);
    walk_both(wire_on(&windowed, whole_of(&file.source)), wire_on(&direct, whole_of(&memory)), 0);

    decode(&file.source, content.kind == CONTENT_SAVED_MODEL  ? &tf__saved_model__descriptor
                         : content.kind == CONTENT_META_GRAPH ? &tf__meta_graph__descriptor
                                                              : &tf__graph__descriptor);
    return 0;
}
