/* summary.txt, and its parts. Each part starts with an empty line, and is nothing if the model has
 * nothing to show in it. */
#pragma once

#include "model/model.h"
#include "view/people/screen.h"

bool print_summary(struct buffer *out, const struct model *model, struct screen screen,
                   struct error *error);

/* Visits the format, the size, and what the format tells of itself. */
bool describe_model(const struct model *model, fact_visitor *visit, void *context,
                    struct error *error);

bool print_layers(struct buffer *out, const struct model *model, struct screen screen,
                  struct error *error);
bool print_short_outline(struct buffer *out, const struct model *model, struct screen screen,
                         struct error *error);
bool print_tallies(struct buffer *out, const struct model *model, struct screen screen,
                   struct error *error);
bool print_signatures(struct buffer *out, const struct model *model, struct screen screen,
                      struct error *error);
