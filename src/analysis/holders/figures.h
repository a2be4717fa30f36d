// Small questions about a process's holders.
#pragma once
#include "model/model.h"

const struct series *heap_reads(const struct model *model, const struct process *process);  // a point for each
double nearest_read(const struct model *model, const struct process *process, double time); // NAN for none

double holder_host_bytes(const struct holder *holder, double time); // private, shared and pinned
double holder_gpu_bytes(const struct holder *holder, double time);
enum holder_form holder_form_of(const struct holder *holder);
bool holder_is_item(const struct holder *holder); // of its parent, with no name of its own
bool holder_descends_from(const struct holder *holder, const struct holder *ancestor); // or is that one
