#include "checkpoint.h"

#include "base/crc32c.h"
#include "folder.h"
#include "formats/tensorflow/location.h"
#include "formats/tensorflow/tensorflow.h"
#include "fuzz.h"
#include "model/model.h"

static bool read_tensor(void *tensor, uint64_t offset, void *out, size_t size, struct error *error)
{
    return tensor_read(tensor, offset, out, size, error);
}

/* A tensor that verifies can be read, and the checksum that is shown is that of its bytes. */
static void require_sound(const struct tensor *tensor, uint64_t size)
{
    struct error error;
    char bytes[LONGEST_READ];
    uint32_t crc;
    budget_start_operation();
    if (tensor_read(tensor, 0, bytes, size, &error) && tensor_crc32c(tensor, &crc, &error))
        REQUIRE(crc == crc32c(0, bytes, size));
    else
        REQUIRE(error.code == ERROR_INTERRUPTED);
}

static void exercise(const struct tensor *tensor)
{
    struct error error = {0};
    uint64_t size;
    budget_start_operation();
    if (!tensor_size(tensor, &size, &error)) {
        require_explained(&error);
        return;
    }
    bool was_read = require_consistent_reads(read_tensor, (void *)tensor, size);
    if (size > LONGEST_READ || tensor->set->verification == VERIFY_NEVER)
        return;
    budget_start_operation();
    if (tensor_verify(tensor, NULL, &error))
        require_sound(tensor, size);
    else /* nobody gets the whole of a damaged tensor */
        REQUIRE(!was_read || !size || error.code == ERROR_INTERRUPTED);
}

void fuzz_checkpoint(struct span input, bool is_v1)
{
    budget_start_input();
    AUTO(folder_remove) struct folder folder = folder_write(input);
    struct error error = {0};
    struct checkpoint_files files;
    struct tf_location found;
    AUTO(store_release) struct store *store = store_new(folder.path, false, &error);
    struct model_options options = {
        .verification = folder.flags & FOLDER_NO_VERIFY ? VERIFY_NEVER : VERIFY_AS_READ};
    const char *prefix = path_join(folder.path, "model", &folder.arena, &error);
    REQUIRE(prefix && store);
    budget_start_input();
    if (!checkpoint_at(store, prefix, &files, &folder.arena, &error) || !files.prefix ||
        files.is_v1 != is_v1 ||
        !location_of_checkpoint(store, &found, &files, &folder.arena, &error))
        return;
    struct location location = {
        .store = store, .format = &tensorflow_format, .path = found.path, .own = &found};
    AUTO(model_release) struct model *model = model_open(&location, &options, &error);
    if (!model)
        require_explained(&error);
    for (size_t i = 0; model && i < model->tensors.count; i++) {
        const struct tensor *tensor = &model->tensors.tensors[i];
        REQUIRE(tensor_find(&model->tensors, tensor->key) == tensor);
        exercise(tensor);
    }
}
