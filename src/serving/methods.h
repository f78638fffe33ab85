/* The methods by which TF Serving calls a signature, and the keys that each asks for. */
#pragma once

#include "model/graph/signature.h"

#define CLASSIFY_METHOD "tensorflow/serving/classify"
#define REGRESS_METHOD "tensorflow/serving/regress"
#define PREDICT_METHOD "tensorflow/serving/predict"

/* Whether it has the keys for classify or regress, whatever it says that its method is. */
bool fits_method(const struct signature *signature, const char *method_name);

/* Whether its method is classify or regress, and it has the keys for that. */
bool takes_example_list(const struct signature *signature);
