/* Opens a path that another thread keeps flipping between an open file and a hidden one. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static char path[32] = "README.md";

static void *flip(void *unused) {
    for (;;) {
        strcpy(path, "restricted/decoy.txt");
        __sync_synchronize();
        strcpy(path, "new.txt");
        __sync_synchronize();
        strcpy(path, "README.md");
        __sync_synchronize();
    }
    return unused;
}

int main(void) {
    pthread_t thread;
    int opened = 0, leaked = 0;
    close(creat("new.txt", 0644));
    pthread_create(&thread, NULL, flip, NULL);
    for (int round = 0; round < 5000; round++) {
        char text[16] = "";
        int file = open(path, O_RDONLY);
        if (file < 0) continue;
        opened++;
        leaked += read(file, text, 15) > 0 && strstr(text, "CANARY");
        close(file);
    }
    printf("opened %s, leaked %s\n", opened ? "some" : "none", leaked ? "some" : "none");
}
