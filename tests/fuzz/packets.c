/* The core's packets, as any link between hosts would deliver them. */
#include "fuzz/support/host.h"

static void run(Input *input)
{
    host_open(mock_open);
    while (input->left) {
        unsigned step = take_below(input, 8);
        if (step < 3)
            host_act(input);
        else if (step < 6)
            mock_deliver(take_packet(input));
        else if (step == 6)
            mock_deliver_long(input);
        else
            core_progress(host.endpoint);
    }
}

const Fuzzer fuzzer = {run, host_close, .quick_runs = 2000};
