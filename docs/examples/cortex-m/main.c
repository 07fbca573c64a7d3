#include <stdio.h>

#include "tipper.h"

int main(void)
{
    float inputs[tipper_INPUTS], outputs[tipper_OUTPUTS];
    inputs[tipper_IN_food] = 5;
    for (int service = 0; service <= 10; service += 5) {
        inputs[tipper_IN_service] = (float)service;
        tipper_evaluate(inputs, outputs);
        printf("service %d: tip %.2f\n", service, (double)outputs[tipper_OUT_tip]);
    }
    return 0;
}
