/* A SavedModel or a graph in text format. What parses is printed, and that must parse again. */
#include "formats/protobuf/message.h"
#include "formats/protobuf/text_parser.h"
#include "formats/protobuf/text_printer.h"
#include "formats/tensorflow/graph/dialect.h"
#include "fuzz.h"
#include "saved_model.pb-c.h"

static bool reprint(struct buffer *out, struct span text, const ProtobufCMessageDescriptor *type)
{
    AUTO(arena_free) struct arena arena = {0};
    struct windowed_source file = windowed_source(text);
    struct error error = {0};
    struct text_flaws flaws;
    const struct source *parsed =
        text_parse_noting(&file.source, type, &tf_dialect, &flaws, &arena, &error);
    if (!parsed) {
        require_explained(&error);
        return false;
    }
    AUTO(reader_free) struct reader reader = reader_on(parsed, &error);
    struct wire message = wire_on(&reader, whole_of(parsed));
    REQUIRE(message_check(message, type));
    REQUIRE(text_print(out, message, type, &tf_dialect));
    return true;
}

static void round_trip(struct span text, const ProtobufCMessageDescriptor *type)
{
    AUTO(buffer_free) struct buffer first = {0};
    AUTO(buffer_free) struct buffer second = {0};
    if (!reprint(&first, text, type))
        return;
    REQUIRE(reprint(&second, buffer_span(&first), type));
    if (!span_contains(buffer_span(&first), " elided\n"))
        REQUIRE(span_equal(buffer_span(&first), buffer_span(&second)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    round_trip(span_of_input(data, size), &tf__saved_model__descriptor);
    round_trip(span_of_input(data, size), &tf__graph__descriptor);
    return 0;
}
