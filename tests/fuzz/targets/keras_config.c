/* A Keras config, as Python writes JSON. */
#include "analysis/diff/layers.h"
#include "formats/keras/keras.h"
#include "fuzz.h"

static void require_sound(const struct layers *layers)
{
    AUTO(buffer_free) struct buffer text = {0};
    for (size_t i = 0; i < layers->count; i++) {
        layer_print_inputs(&text, &layers->items[i]);
        layer_print_outputs(&text, &layers->items[i]);
        REQUIRE(!layers->items[i].has_all_weights); /* there are none to count */
    }
}

static void require_equal_to_itself(const struct layers *layers, struct arena *arena)
{
    struct error error = {0};
    AUTO(details_free) struct details details = {.arena = arena, .error = &error};
    budget_start_operation();
    if (compare_layers(&details, layers, layers))
        REQUIRE(!details.items.size);
    else
        require_explained(&error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(arena_free) struct arena arena = {0};
    AUTO(problems_free) struct problems problems = {0};
    struct tensor_set none = {.path = "config.json"};
    struct error error = {0};
    budget_start_input();
    budget_start_operation();
    json_t *json = python_json_parse(span_of_input(data, size), none.path, &arena, &error);
    const struct keras_config *config =
        json && keras_check_code(json, none.path, &problems, &error)
            ? keras_config_read(json, json_object_get(json, "compile_config"), none.path, &arena,
                                &error)
            : NULL;
    const struct layers *layers = config ? keras_layers(config, &none, NULL, &arena, &error) : NULL;
    if (layers) {
        require_sound(layers);
        require_equal_to_itself(layers, &arena);
    } else {
        require_explained(&error);
    }
    return 0;
}
