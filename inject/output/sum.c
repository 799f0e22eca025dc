#include "inject/output/sum.h"

#include "inject/output/consumer.h"

int sum_open(struct sum *sum, const struct settings *settings)
{
	*sum = (struct sum){ .steps = consumer_for(settings)->sum,
			     .settings = settings,
			     .lock = PTHREAD_MUTEX_INITIALIZER };
	return sum->steps ? sum->steps->open(sum) : 0;
}

int sum_write(struct sum *sum)
{
	sum->is_written = !sum->steps || sum->steps->write(sum) == 0;
	return sum->is_written ? 0 : -1;
}

void sum_print_text(const struct sum *sum, FILE *out)
{
	if (sum->steps && sum->is_written && sum->steps->print_text)
		sum->steps->print_text(sum, out);
}

void sum_print_json(const struct sum *sum, struct json *json)
{
	if (sum->steps && sum->steps->print_json)
		sum->steps->print_json(sum, json);
}

int sum_publish(struct sum *sum)
{
	return sum->steps ? sum->steps->publish(sum) : 0;
}

void sum_close(struct sum *sum)
{
	if (sum->steps)
		sum->steps->close(sum);
}
