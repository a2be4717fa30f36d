// What those who judge the rows may ask of the recorder. All are used on the recorder's thread.
#pragma once
#include <stdbool.h>

struct recorder_requests {
    bool stacks;      // record every thread of every process
    bool owes_stacks; // the recorder has not yet got round them all
    bool stop;        // end the job
    bool has_stopped; // it did, as the job had not ended by itself meanwhile
};
