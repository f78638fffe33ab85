#include "formats/tensorflow/serving/warmup.h"

#include "base/escape.h"
#include "base/path.h"
#include "formats/protobuf/message.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/serving/tfrecord.h"
#include "formats/tensorflow/types.h"
#include "model/needs.h"
#include "serving.pb-c.h"
#include "serving/methods.h"

#include <inttypes.h>

#define WARMUP_FILE EXTRA_ASSETS_FOLDER "/tf_serving_warmup_requests"
#define MOST_RECORDS 1000

/* The kinds of PredictionLog, and the fields of their requests. */
enum {
    LOG_CLASSIFY = 2,
    LOG_REGRESS,
    LOG_MULTI_INFERENCE,
    LOG_SESSION_RUN,
    LOG_PREDICT,
    LOG_STREAM
};

enum {
    LOG_REQUEST = 1,
    REQUEST_SPEC = 1,
    REQUEST_TASK = 1,
    REQUEST_INPUT = 2,
    REQUEST_OUTPUT_FILTER = 3,
    TASK_METHOD = 2,
    SPEC_SIGNATURE = 3,
};

#define refuse(error, ...) fail(error, ERROR_DAMAGED, __VA_ARGS__)

static const struct signature *signature_asked(const struct meta_graph *graph, struct wire request)
{
    struct span key = wire_name(wire_find(wire_find(request, REQUEST_SPEC), SPEC_SIGNATURE));
    key = key.size ? key : SPAN("serving_default");
    const struct signature *signature = meta_graph_signature(graph, key);
    if (!signature && !request.reader->failed)
        error_set(request.reader->error, ERROR_DAMAGED,
                  "asks for the signature %s, which the model lacks", show(key).text);
    return signature;
}

static bool check_input(const struct signature *signature, struct wire entry, bool *is_given)
{
    struct error *error = entry.reader->error;
    uint32_t dtype = dtype_from_tf(wire_find_varint(wire_find(entry, ENTRY_VALUE), TENSOR_DTYPE));
    struct span key = wire_name(wire_find(entry, ENTRY_KEY));
    const struct signature_tensor *input = signature_tensor(signature, SIDE_INPUTS, key);
    if (entry.reader->failed)
        return false;
    if (!input)
        return refuse(error, "gives the input %s, which the signature %s lacks", show(key).text,
                      show(signature->key).text);
    is_given[input - signature->sides[SIDE_INPUTS].tensors] = true;
    return !input->dtype || input->dtype == dtype ||
           refuse(error, "gives the input %s as %s, but the signature %s takes %s", show(key).text,
                  dtype_name(dtype).text, show(signature->key).text, dtype_name(input->dtype).text);
}

static bool check_output(const struct signature *signature, struct wire name, bool *is_asked)
{
    struct error *error = name.reader->error;
    struct span key = wire_name(name);
    const struct signature_tensor *output = signature_tensor(signature, SIDE_OUTPUTS, key);
    if (!output)
        return refuse(error, "asks for the output %s, which the signature %s lacks", show(key).text,
                      show(signature->key).text);
    size_t number = (size_t)(output - signature->sides[SIDE_OUTPUTS].tensors);
    if (is_asked[number])
        return refuse(error, "asks twice for the output %s", show(key).text);
    is_asked[number] = true;
    return true;
}

static bool check_predict(const struct meta_graph *graph, struct wire request)
{
    AUTO(arena_free) struct arena scratch = {0};
    struct error *error = request.reader->error;
    const struct signature *signature = signature_asked(graph, request);
    if (!signature)
        return false;
    bool *is_given = ARENA_NEW(&scratch, bool, signature->sides[SIDE_INPUTS].count, error);
    bool *is_asked = ARENA_NEW(&scratch, bool, signature->sides[SIDE_OUTPUTS].count, error);
    if (!is_given || !is_asked)
        return false;
    for (struct field field; wire_next(&request, &field);) {
        if (field.tag == BYTES_TAG(REQUEST_INPUT) && !check_input(signature, field.body, is_given))
            return false;
        if (field.tag == BYTES_TAG(REQUEST_OUTPUT_FILTER) &&
            !check_output(signature, field.body, is_asked))
            return false;
    }
    for (size_t i = 0; i < signature->sides[SIDE_INPUTS].count; i++) {
        const struct signature_tensor *input = &signature->sides[SIDE_INPUTS].tensors[i];
        if (!is_given[i] && !input->has_default)
            return refuse(error, "lacks the input %s of the signature %s", show(input->key).text,
                          show(signature->key).text);
    }
    return true;
}

/* `task` is a request to classify or regress, or a part of one for several inferences. */
static bool check_task(const struct meta_graph *graph, struct wire task, bool is_regression)
{
    const struct signature *signature = signature_asked(graph, task);
    return signature && (fits_method(signature, is_regression ? REGRESS_METHOD : CLASSIFY_METHOD) ||
                         refuse(task.reader->error, "asks the signature %s to %s, which it cannot",
                                show(signature->key).text, is_regression ? "regress" : "classify"));
}

static bool check_examples(const struct meta_graph *graph, uint32_t kind, struct wire request)
{
    struct wire input = wire_find(request, REQUEST_INPUT);
    struct field list;
    struct wire item;
    if (kind != LOG_MULTI_INFERENCE && !check_task(graph, request, kind == LOG_REGRESS))
        return false;
    while (kind == LOG_MULTI_INFERENCE && wire_next_body(&request, REQUEST_TASK, &item))
        if (!check_task(graph, item,
                        span_is(wire_name(wire_find(item, TASK_METHOD)), REGRESS_METHOD)))
            return false;
    return (wire_next(&input, &list) && wire_next_body(&list.body, LIST_ITEM, &item)) ||
           refuse(request.reader->error, "holds no example");
}

/* Its inputs lie where a PredictionLog has a request to classify. */
static bool is_bare_request(const struct meta_graph *graph, struct wire record)
{
    const struct signature *signature = signature_asked(graph, record);
    struct span key = wire_name(wire_find(wire_find(record, REQUEST_INPUT), ENTRY_KEY));
    return signature && signature_tensor(signature, SIDE_INPUTS, key);
}

/* The error goes on from "record N". */
static bool check_record(const struct meta_graph *graph, struct wire record)
{
    struct reader *reader = record.reader;
    if (!message_check(record, &tf__prediction_log__descriptor)) {
        if (!error_is_permanent(reader->error))
            return false;
        reader->failed = false;
        return refuse(reader->error,
                      graph && is_bare_request(graph, record)
                          ? "is a bare PredictRequest, which has to be wrapped in a "
                            "PredictLog and that in a PredictionLog"
                          : "is no PredictionLog, which each request has to be wrapped in");
    }
    struct field log = {0};
    for (struct field field; wire_next(&record, &field);)
        if (field_type(&field) == WIRE_BYTES && field_number(&field) >= LOG_CLASSIFY &&
            field_number(&field) <= LOG_STREAM)
            log = field;
    uint32_t kind = field_number(&log);
    if (kind == LOG_SESSION_RUN || kind == LOG_STREAM)
        return refuse(reader->error, "is a %s, which Serving does not warm up with",
                      kind == LOG_STREAM ? "PredictStreamedLog" : "SessionRunLog");
    if (!kind || !graph)
        return true; /* Serving passes over a record without a request */
    struct wire request = wire_find(log.body, LOG_REQUEST);
    return kind == LOG_PREDICT ? check_predict(graph, request)
                               : check_examples(graph, kind, request);
}

bool warmup_read(const struct source *source, const struct meta_graph *graph, struct error *error)
{
    AUTO(reader_free) struct reader reader = reader_on(source, error);
    struct wire file = wire_on(&reader, whole_of(source));
    uint64_t count = 0;
    for (struct wire record; tfrecord_next(&file, &record);) {
        if (++count > MOST_RECORDS)
            return fail(error, ERROR_LIMIT,
                        "%s holds more than the %d requests that Serving allows; keep fewer",
                        source->path, MOST_RECORDS);
        if (check_record(graph, record))
            continue;
        struct error cause = *error;
        return error_is_permanent(error) &&
               refuse(error, "%s: record %" PRIu64 " %s; write it again", source->path, count,
                      cause.message);
    }
    char magic[2] = {0};
    if (reader.failed && !count &&
        source_read(source, 0, magic, sizeof magic, &(struct error){0}) &&
        memcmp(magic, "\x1F\x8B", sizeof magic) == 0)
        return fail(
            error, ERROR_UNSUPPORTED,
            "%s is compressed with gzip, which Serving does not read; write it uncompressed",
            source->path);
    return !reader.failed;
}

bool check_warmup(const struct model *model, const struct meta_graph *graph,
                  struct problems *problems, struct error *error)
{
    AUTO(arena_free) struct arena scratch = {0};
    const char *path = path_join(model->location.directory, WARMUP_FILE, &scratch, error);
    const struct source *source =
        path ? store_open(model->location.store, path, &scratch, error) : NULL;
    if (source ? warmup_read(source, graph, error) : error->code == ERROR_NOT_FOUND)
        return true;
    if (error_is_permanent(error))
        problems_report(problems, SEVERITY_ERROR, PROBLEM_WARMUP, path,
                        "the warmup file stops the model from loading: %s, or delete it",
                        error->message);
    return error_is_permanent(error);
}
