/* Loads the driver's library as the loader does, and prints what a C program can see of it. */

#include <dlfcn.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { THREADS = 4, ROUNDS = 25, VERSION_1_3 = 1 << 22 | 3 << 12 };

static int (*instance_version)(uint32_t *);

static void *call(void *function, void *argument) {
    return ((void *(*)(void *))dlsym(RTLD_DEFAULT, function))(argument);
}

static int python_threads(void) {
    int count = 0;
    void *lock = call("PyGILState_Ensure", 0);
    void *state = call("PyInterpreterState_ThreadHead", call("PyInterpreterState_Main", 0));
    for (; state; state = call("PyThreadState_Next", state)) count++;
    call("PyGILState_Release", lock);
    return count;
}

/* Gives whether the call worked, and left the thread with a Python state. */
static void *work(void *unused) {
    uint32_t version = 0;
    int worked = instance_version(&version) == 0 && version >= VERSION_1_3;
    return (void *)(intptr_t)(worked && call("PyGILState_GetThisThreadState", 0));
}

static void at_exit(void) {
    uint32_t version;
    if (instance_version) printf("late=%d\n", instance_version(&version));
}

int main(int count, char **arguments) {
    struct sigaction before[NSIG] = {0}, after[NSIG] = {0};
    for (int i = 1; i < NSIG; i++) sigaction(i, 0, before + i);
    atexit(at_exit);

    void *library = dlopen(arguments[1], RTLD_LAZY | RTLD_LOCAL);
    int (*negotiate)(uint32_t *) = dlsym(library, "vk_icdNegotiateLoaderICDInterfaceVersion");
    void *(*find)(void *, const char *) = dlsym(library, "vk_icdGetInstanceProcAddr");
    uint32_t interface = 7;
    printf("negotiated=%d\n", negotiate(&interface));
    dlclose(library);
    instance_version = find(0, "vkEnumerateInstanceVersion");
    if (!instance_version) return 0;

    int good = 0, changed = 0, states = python_threads();
    for (int round = 0; round < ROUNDS; round++) {
        pthread_t threads[THREADS];
        for (int i = 0; i < THREADS; i++) pthread_create(threads + i, 0, work, 0);
        for (int i = 0; i < THREADS; i++) {
            void *result;
            pthread_join(threads[i], &result);
            good += result != 0;
        }
    }
    for (int i = 0; i < 2000 && python_threads() > states; i++) usleep(10000);
    for (int i = 1; i < NSIG; i++) {
        sigaction(i, 0, after + i);
        changed += before[i].sa_handler != after[i].sa_handler;
    }
    printf("good=%d\nleaked=%d\n", good, python_threads() - states);
    printf("signals=%d\nlocale=%s\n", changed, setlocale(LC_ALL, 0));
    return 0;
}
