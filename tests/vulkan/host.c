/* A C program that loads the driver's library as the loader does, and prints what it sees.
   Usage: host LIBRARY SCENARIO */

#include <dlfcn.h>
#include <errno.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Just enough of vulkan.h: every struct starts with its type, and is otherwise mostly zeros. */
typedef struct { int type; void *next; uint32_t flags, family, count; float *priorities; } QueueInfo;
typedef struct { int type; void *next; uint32_t flags, count; void *queues, *rest[5]; } DeviceInfo;
typedef struct { int type; void *rest[7]; } Info;
enum { INSTANCE = 1, QUEUE = 2, DEVICE = 3, FENCE = 8, THREADS = 4, ROUNDS = 25 };

static void *(*find)(void *, const char *);
static void *instance, *physical, *device;

#define VK(name) ((int (*)(void *, void *, void *, void *, void *))find(0, "vk" #name))

static void *new_device(void) {
    float priority = 1;
    void *made = 0;
    QueueInfo queue = {QUEUE, .count = 1, .priorities = &priority};
    VK(CreateDevice)(physical, &(DeviceInfo){DEVICE, .count = 1, .queues = &queue}, 0, &made, 0);
    return made;
}

/* Has the queue signal a new fence. Gives the first VkResult that is not VK_SUCCESS. */
static int use(void *device) {
    static pthread_mutex_t submitting = PTHREAD_MUTEX_INITIALIZER;
    void *fence, *queue;
    int result = VK(CreateFence)(device, &(Info){FENCE}, 0, &fence, 0);
    if (result) return result;
    VK(GetDeviceQueue)(device, 0, 0, &queue, 0);
    pthread_mutex_lock(&submitting);
    result = VK(QueueSubmit)(queue, 0, 0, fence, 0);
    pthread_mutex_unlock(&submitting);
    if (!result) result = VK(WaitForFences)(device, (void *)1, &fence, (void *)1, (void *)-1);
    VK(DestroyFence)(device, fence, 0, 0, 0);
    return result;
}

static void *start(void *library) {
    int (*negotiate)(uint32_t *) = dlsym(library, "vk_icdNegotiateLoaderICDInterfaceVersion");
    uint32_t interface = 7, count = 1;
    if (negotiate(&interface)) exit(9);
    find = dlsym(library, "vk_icdGetInstanceProcAddr");
    VK(CreateInstance)(&(Info){INSTANCE}, 0, &instance, 0, 0);
    VK(EnumeratePhysicalDevices)(instance, &count, &physical, 0, 0);
    return (void *)(intptr_t)use(device = new_device());
}

static void *work(void *unused) { return (void *)(intptr_t)use(device); }

static void at_exit(void) { printf("late=%d\n", use(device)); }

static int children_ended;
static void count_child(int number) { children_ended++; }

static void undisturbed(void *library) {
    struct sigaction before[NSIG] = {0}, after[NSIG] = {0};
    int good = 0, changed = 0;
    signal(SIGCHLD, count_child);
    for (int i = 1; i < NSIG; i++) sigaction(i, 0, before + i);
    atexit(at_exit);
    start(library);
    dlclose(library);
    for (int round = 0; round < ROUNDS; round++) {
        pthread_t threads[THREADS];
        for (int i = 0; i < THREADS; i++) pthread_create(threads + i, 0, work, 0);
        for (int i = 0; i < THREADS; i++) {
            void *result;
            pthread_join(threads[i], &result);
            good += !result;
        }
    }
    for (int i = 1; i < NSIG; i++) {
        sigaction(i, 0, after + i);
        changed += before[i].sa_handler != after[i].sa_handler;
    }
    int childless = waitpid(-1, 0, WNOHANG | __WALL) < 0 && errno == ECHILD;
    printf("good=%d\nsignals=%d\nlocale=%s\n", good, changed, setlocale(LC_ALL, 0));
    printf("children=%d\n", children_ended + !childless);
}

static void forking(void *library) {
    start(library);
    if (!fork()) {
        printf("inherited=%d\n", use(device));
        VK(DestroyDevice)(device, 0, 0, 0, 0);
        printf("own=%d\n", use(new_device()));
        exit(0);
    }
    int status;
    wait(&status);
    printf("child=%d\nparent=%d\n", status, use(device));
}

static void small_stack(void *library) {
    pthread_attr_t attributes;
    pthread_t thread;
    void *result;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 64 << 10);
    pthread_create(&thread, &attributes, start, library);
    pthread_join(thread, &result);
    printf("result=%d\n", (int)(intptr_t)result);
}

static void no_streams(void *library) {
    for (int i = 0; i < 3; i++) close(i);
    exit(start(library) || dup(0) >= 0 || dup(1) >= 0 || dup(2) >= 0);
}

int main(int count, char **arguments) {
    void *library = dlopen(arguments[1], RTLD_LAZY | RTLD_LOCAL);
    if (!strcmp(arguments[2], "undisturbed")) undisturbed(library);
    if (!strcmp(arguments[2], "forking")) forking(library);
    if (!strcmp(arguments[2], "small_stack")) small_stack(library);
    if (!strcmp(arguments[2], "no_streams")) no_streams(library);
    return 0;
}
