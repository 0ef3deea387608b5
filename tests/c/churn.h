/* Eight threads that race through start-up, plugin loading, first calls, scopes and releases. */
#ifndef CHURN_H
#define CHURN_H

/* Gives the number of calls that ended otherwise than they may. */
int churn_on_threads(void);

#endif
