/* The facts about a run that the option ENVIRONMENT stands for. */
#ifndef VT_COLLECTOR_CORE_ENVIRONMENT_H
#define VT_COLLECTOR_CORE_ENVIRONMENT_H

void vt_define_environment(void);

#endif
