// usage: hold-qps DEVICE QPS
// Makes so many QPs, and says "ready". For each number on its input, it sends
// that many packets through one of them and says "sent". It ends with its input.
// perftest takes minutes to connect a thousand QPs under emulation.

#include <err.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MUST(holds) ((holds) ? (void)0 : err(1, "%s", #holds))

enum { PORT = 1, IPV4_GID = 1 };

// Connects an unreliable QP to itself, so that each send is exactly one packet.
static void connect_to_itself(struct ibv_qp *qp)
{
	struct ibv_qp_attr to = {
		.qp_state = IBV_QPS_RTR, .path_mtu = IBV_MTU_1024, .dest_qp_num = qp->qp_num,
		.ah_attr = {.is_global = 1, .port_num = PORT, .grh = {.sgid_index = IPV4_GID, .hop_limit = 1}},
	};
	MUST(!ibv_query_gid(qp->context, PORT, IPV4_GID, &to.ah_attr.grh.dgid));
	MUST(!ibv_modify_qp(qp, &to, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN));
	to.qp_state = IBV_QPS_RTS;
	MUST(!ibv_modify_qp(qp, &to, IBV_QP_STATE | IBV_QP_SQ_PSN));
}

static void send_packet(struct ibv_qp *qp)
{
	struct ibv_send_wr request = {.opcode = IBV_WR_RDMA_WRITE, .send_flags = IBV_SEND_SIGNALED}, *refused;
	struct ibv_wc completion;

	MUST(!ibv_post_send(qp, &request, &refused));
	while (ibv_poll_cq(qp->send_cq, 1, &completion) == 0)
		;
	MUST(completion.status == IBV_WC_SUCCESS);
}

int main(int argc, char **argv)
{
	if (argc != 3 || atoi(argv[2]) < 1)
		errx(2, "usage: hold-qps DEVICE QPS");
	setlinebuf(stdout);

	struct ibv_device **device = ibv_get_device_list(NULL);
	while (device && *device && strcmp(ibv_get_device_name(*device), argv[1]))
		device++;
	MUST(device && *device);
	struct ibv_context *context = ibv_open_device(*device);
	MUST(context);
	struct ibv_pd *pd = ibv_alloc_pd(context);
	struct ibv_cq *cq = ibv_create_cq(context, 16, NULL, NULL, 0);
	MUST(pd && cq);

	struct ibv_qp *qp = NULL;
	for (int left = atoi(argv[2]); left > 0; left--) {
		struct ibv_qp_init_attr shape = {.send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_UC, .cap = {.max_send_wr = 4, .max_recv_wr = 1}};
		// A QP joins a per-QP set when it is given its port.
		struct ibv_qp_attr to = {.qp_state = IBV_QPS_INIT, .port_num = PORT, .qp_access_flags = IBV_ACCESS_REMOTE_WRITE};
		MUST(qp = ibv_create_qp(pd, &shape));
		MUST(!ibv_modify_qp(qp, &to, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
	}
	connect_to_itself(qp);
	puts("ready");

	for (int packets; scanf("%d", &packets) == 1; puts("sent"))
		while (packets-- > 0)
			send_packet(qp);
	return 0;
}
