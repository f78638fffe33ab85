#include "derived/layout/port.h"
bool port_to_pytorch(struct model **model, struct error *error)
{
    return false;
}
