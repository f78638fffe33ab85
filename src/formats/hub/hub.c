#include "formats/hub/hub.h"

#include "formats/hub/folders.h"
#include "formats/hub/pipeline.h"
#include "formats/hub/write.h"

static const struct writer *writer_for(const char *destination, const struct model *original)
{
    return original->config && span_ends_with(span_of(destination), "/") ? &hub_writer : NULL;
}

const struct format hub_format = {
    .name = "diffusers",
    .title = "diffusers pipeline",
    .open = pipeline_open,
    .folders = &hub_folder_rules,
    .label = pipeline_label,
    .describe = pipeline_describe,
    .check = pipeline_check,
    .writer_for = writer_for,
};
