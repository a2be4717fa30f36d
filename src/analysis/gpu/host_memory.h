// A GPU that has no memory of its own, and takes the host's. Each figure is NAN for any other GPU.
#pragma once
#include "model/model.h"

double host_memory_used_at(const struct model *model, int device, double time); // by the GPU and the host together
double host_memory_free_at(const struct model *model, int device, double time);
