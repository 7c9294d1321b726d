#include "analyzer/waits/feed.h"

#include "util/must.h"

static struct feed_item *batch_at(const struct feed *feed, size_t number)
{
    return feed->items + number % FEED_BATCHES * FEED_BATCH;
}

static void *run_consumer(void *argument)
{
    struct feed *feed = argument;
    pthread_mutex_lock(&feed->lock);
    while (!feed->closed || feed->consumed < feed->produced) {
        if (feed->consumed == feed->produced) {
            pthread_cond_wait(&feed->changed, &feed->lock);
            continue;
        }
        size_t number = feed->consumed;
        pthread_mutex_unlock(&feed->lock);
        feed->consume(feed->context, batch_at(feed, number), feed->counts[number % FEED_BATCHES]);
        pthread_mutex_lock(&feed->lock);
        /* Waking a core costs more than a batch, so each side lets the other fall well behind. */
        if (feed->produced - ++feed->consumed == FEED_BATCHES / 2)
            pthread_cond_signal(&feed->changed);
    }
    pthread_mutex_unlock(&feed->lock);
    return NULL;
}

struct feed *feed_open(feed_consumer *consume, void *context)
{
    struct feed *feed = must_allocate(1, sizeof *feed);
    *feed = (struct feed){.items = must_allocate(FEED_BATCHES * FEED_BATCH, sizeof *feed->items),
                          .consume = consume,
                          .context = context,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .changed = PTHREAD_COND_INITIALIZER};
    feed->next = feed->items;
    feed->end = feed->next + FEED_BATCH;
    feed->threaded = pthread_create(&feed->thread, NULL, run_consumer, feed) == 0;
    return feed;
}

void feed_flush(struct feed *feed)
{
    struct feed_item *batch = feed->end - FEED_BATCH;
    size_t count = (size_t)(feed->next - batch);
    if (feed->threaded) {
        pthread_mutex_lock(&feed->lock);
        feed->counts[feed->produced++ % FEED_BATCHES] = count;
        if (feed->produced - feed->consumed == FEED_BATCHES / 2)
            pthread_cond_signal(&feed->changed);
        while (feed->produced - feed->consumed == FEED_BATCHES)
            pthread_cond_wait(&feed->changed, &feed->lock);
        pthread_mutex_unlock(&feed->lock);
    } else {
        feed->consume(feed->context, batch, count);
    }
    feed->next = batch_at(feed, feed->produced);
    feed->end = feed->next + FEED_BATCH;
}

void feed_close(struct feed *feed)
{
    feed_flush(feed);
    pthread_mutex_lock(&feed->lock);
    feed->closed = true;
    pthread_cond_signal(&feed->changed);
    pthread_mutex_unlock(&feed->lock);
    if (feed->threaded)
        pthread_join(feed->thread, NULL);
    free(feed->items);
    free(feed);
}
