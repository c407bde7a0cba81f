// SPDX-License-Identifier: GPL-2.0
/*
 * A stand-in for mlx5, for testing monitors. Its devices carry no traffic. They
 * have mlx5's counters, which follow from the time, and each read waits for as
 * many firmware commands as mlx5 makes. README.md has the formulas and files.
 */

#include <linux/etherdevice.h>
#include <linux/ethtool.h>
#include <linux/hrtimer.h>
#include <linux/module.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_pma.h>
#include <rdma/ib_verbs.h>

MODULE_DESCRIPTION("A stand-in for mlx5's counters");
MODULE_LICENSE("GPL");

/* What a command is for. Each purpose has its own count. */
enum purpose { FOR_FILE, FOR_STATS, FOR_ETHTOOL, FOR_PORT, FOR_JOB, PURPOSES };

#define OPTIONAL	4

struct standin {
	struct ib_device ibdev;
	struct net_device *netdev;	/* on RoCE only */
	struct list_head list;

	spinlock_t lock;		/* guards all below */
	u64 free_at;			/* monotonic time at which the queue is empty */
	u64 commands[PURPOSES];
	u64 busy_ns;
	u64 zero_ns;			/* wall time from which the counters count */
	u64 down_at;			/* wall time at which the link went down, or 0 */
	bool enabled[OPTIONAL];
	u64 enabled_at[OPTIONAL];	/* in the link's time */
};

#define to_standin(dev) container_of(dev, struct standin, ibdev)

/* The command queue */

static unsigned int latency_us = 50;
module_param(latency_us, uint, 0644);
MODULE_PARM_DESC(latency_us, "Microseconds for which a command holds its device's queue");

/* Returns for how long the link had been up at the wall time @t. */
static u64 link_time(struct standin *s, u64 t)
{
	return (s->down_at ? min(t, s->down_at) : t) - s->zero_ns;
}

/*
 * Waits for one command, behind all that came before it. Returns the link's
 * time at the command's end, which is before the caller is woken.
 */
static u64 command(struct standin *s, enum purpose purpose)
{
	u64 latency = (u64)READ_ONCE(latency_us) * NSEC_PER_USEC, t;
	ktime_t end;

	spin_lock(&s->lock);
	end = s->free_at = max(s->free_at, ktime_get_ns()) + latency;
	s->commands[purpose]++;
	if (purpose != FOR_JOB)
		s->busy_ns += latency;
	t = link_time(s, ktime_mono_to_real(end));
	spin_unlock(&s->lock);

	while (ktime_before(ktime_get(), end)) {
		set_current_state(TASK_UNINTERRUPTIBLE);
		schedule_hrtimeout(&end, HRTIMER_MODE_ABS);
	}
	return t;
}

/* Makes @n commands in turn, and returns the link's time at the first. */
static u64 commands(struct standin *s, enum purpose purpose, int n)
{
	u64 t = command(s, purpose);

	while (--n)
		command(s, purpose);
	return t;
}

/* The formulas, of the link's time in nanoseconds */

static u64 tx_bytes(u64 t) { return 20 * t; }
static u64 rx_bytes(u64 t) { return 8 * t; }
static u64 tx_packets(u64 t) { return tx_bytes(t) / 4096; }
static u64 rx_packets(u64 t) { return rx_bytes(t) / 4096; }

/* counters/: one command for each file */

#define PMA_DATA_OFFSET	40

static int standin_process_mad(struct ib_device *ibdev, int flags, u32 port,
			       const struct ib_wc *wc, const struct ib_grh *grh,
			       const struct ib_mad *in, struct ib_mad *out,
			       size_t *out_size, u16 *pkey_index)
{
	void *data = out->data + PMA_DATA_OFFSET;
	struct ib_pma_portcounters_ext *wide = data;
	struct ib_pma_portcounters *narrow = data;
	struct ib_class_port_info *info = data;
	u64 t;

	if (in->mad_hdr.attr_id == IB_PMA_CLASS_PORT_INFO) {
		info->capability_mask = IB_PMA_CLASS_CAP_EXT_WIDTH;
		return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
	}

	t = command(to_standin(ibdev), FOR_FILE);
	if (in->mad_hdr.attr_id == IB_PMA_PORT_COUNTERS_EXT) {
		wide->port_xmit_data = cpu_to_be64(tx_bytes(t) / 4);
		wide->port_rcv_data = cpu_to_be64(rx_bytes(t) / 4);
		wide->port_xmit_packets = cpu_to_be64(tx_packets(t));
		wide->port_rcv_packets = cpu_to_be64(rx_packets(t));
		wide->port_unicast_xmit_packets = wide->port_xmit_packets;
		wide->port_unicast_rcv_packets = wide->port_rcv_packets;
	} else if (!to_standin(ibdev)->netdev) {
		narrow->port_xmit_wait = cpu_to_be32(min_t(u64, t / 1000, U32_MAX));
	}
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

/* hw_counters/ and netlink: three commands, and one for each optional counter that is on */

#define COUNTER(text)		{ .name = #text }
#define OPTIONAL_COUNTER(f)	{ .name = "rdma_" #f, .flags = IB_STAT_FLAG_OPTIONAL, .priv = f }

static const struct rdma_stat_desc descs[] = {
	COUNTER(rx_write_requests), COUNTER(rx_read_requests),
	COUNTER(rx_atomic_requests), COUNTER(rx_dct_connect),
	COUNTER(out_of_buffer), COUNTER(out_of_sequence),
	COUNTER(duplicate_request), COUNTER(rnr_nak_retry_err),
	COUNTER(packet_seq_err), COUNTER(implied_nak_seq_err),
	COUNTER(local_ack_timeout_err), COUNTER(resp_local_length_error),
	COUNTER(resp_cqe_error), COUNTER(req_cqe_error),
	COUNTER(req_remote_invalid_request), COUNTER(req_remote_access_errors),
	COUNTER(resp_remote_access_errors), COUNTER(resp_cqe_flush_error),
	COUNTER(req_cqe_flush_error), COUNTER(req_transport_retries_exceeded),
	COUNTER(req_rnr_retries_exceeded), COUNTER(roce_adp_retrans),
	COUNTER(roce_adp_retrans_to), COUNTER(roce_slow_restart),
	COUNTER(roce_slow_restart_cnps), COUNTER(roce_slow_restart_trans),
	COUNTER(rp_cnp_ignored), COUNTER(rp_cnp_handled),
	COUNTER(np_ecn_marked_roce_packets), COUNTER(np_cnp_sent),
	COUNTER(rx_icrc_encapsulated),
	OPTIONAL_COUNTER(tx_packets), OPTIONAL_COUNTER(tx_bytes),
	OPTIONAL_COUNTER(rx_packets), OPTIONAL_COUNTER(rx_bytes),
};

#define FIRST_OPTIONAL	(ARRAY_SIZE(descs) - OPTIONAL)

static struct rdma_hw_stats *standin_alloc_stats(struct ib_device *ibdev, u32 port)
{
	struct rdma_hw_stats *stats;

	stats = rdma_alloc_hw_stats_struct(descs, ARRAY_SIZE(descs),
					   RDMA_HW_STATS_DEFAULT_LIFESPAN);
	if (stats)
		bitmap_set(stats->is_disabled, FIRST_OPTIONAL, OPTIONAL);
	return stats;
}

static int standin_get_hw_stats(struct ib_device *ibdev,
				struct rdma_hw_stats *stats, u32 port, int index)
{
	struct standin *s = to_standin(ibdev);
	int i;

	stats->value[0] = commands(s, FOR_STATS, 3) / 10000;
	/* As on mlx5, only the first file's read fills the cache of sysfs. */
	if (index > 0 && index < FIRST_OPTIONAL)
		return FIRST_OPTIONAL;

	for (i = 0; i < OPTIONAL; i++) {
		u64 (*formula)(u64) = descs[FIRST_OPTIONAL + i].priv;

		stats->value[FIRST_OPTIONAL + i] = s->enabled[i] ?
			formula(command(s, FOR_STATS) - s->enabled_at[i]) : 0;
	}
	return ARRAY_SIZE(descs);
}

static int standin_modify_hw_stat(struct ib_device *ibdev, u32 port,
				  unsigned int index, bool enable)
{
	struct standin *s = to_standin(ibdev);

	s->enabled_at[index - FIRST_OPTIONAL] = command(s, FOR_STATS);
	s->enabled[index - FIRST_OPTIONAL] = enable;
	return 0;
}

/* ethtool, on RoCE: 42 commands */

static const char ethtool_names[][ETH_GSTRING_LEN] = {
	"tx_bytes_phy", "rx_bytes_phy", "tx_pause_ctrl_phy", "rx_pause_ctrl_phy",
	"rx_prio3_pause", "rx_prio3_pause_duration", "rx_discards_phy",
};

static int standin_sset_count(struct net_device *netdev, int set)
{
	return set == ETH_SS_STATS ? ARRAY_SIZE(ethtool_names) : -EOPNOTSUPP;
}

static void standin_strings(struct net_device *netdev, u32 set, u8 *names)
{
	memcpy(names, ethtool_names, sizeof(ethtool_names));
}

static void standin_ethtool_stats(struct net_device *netdev,
				  struct ethtool_stats *stats, u64 *values)
{
	u64 t = commands(netdev->ml_priv, FOR_ETHTOOL, 42);

	values[0] = tx_bytes(t);
	values[1] = rx_bytes(t);
}

static void standin_drvinfo(struct net_device *netdev, struct ethtool_drvinfo *info)
{
	strscpy(info->driver, "mlx5_core");
	strscpy(info->fw_version, "stand-in");
}

static const struct ethtool_ops standin_ethtool_ops = {
	.get_drvinfo = standin_drvinfo,
	.get_ethtool_stats = standin_ethtool_stats,
	.get_sset_count = standin_sset_count,
	.get_strings = standin_strings,
};

static netdev_tx_t standin_xmit(struct sk_buff *skb, struct net_device *netdev)
{
	dev_kfree_skb_any(skb);
	return NETDEV_TX_OK;
}

static const struct net_device_ops standin_netdev_ops = {
	.ndo_start_xmit = standin_xmit,
};

/* The port's facts: five commands on InfiniBand, and two on RoCE */

static int standin_query_port(struct ib_device *ibdev, u32 port,
			      struct ib_port_attr *attr)
{
	struct standin *s = to_standin(ibdev);

	commands(s, FOR_PORT, s->netdev ? 2 : 5);
	attr->state = s->down_at ? IB_PORT_DOWN : IB_PORT_ACTIVE;
	attr->phys_state = s->down_at ? IB_PORT_PHYS_STATE_POLLING :
					IB_PORT_PHYS_STATE_LINK_UP;
	attr->active_speed = IB_SPEED_NDR;
	attr->active_width = IB_WIDTH_4X;
	attr->max_mtu = attr->active_mtu = IB_MTU_4096;
	attr->gid_tbl_len = 4;
	return 0;
}

static int standin_port_immutable(struct ib_device *ibdev, u32 port,
				  struct ib_port_immutable *immutable)
{
	immutable->gid_tbl_len = 4;
	immutable->core_cap_flags = to_standin(ibdev)->netdev ?
		RDMA_CORE_CAP_PROT_ROCE_UDP_ENCAP : RDMA_CORE_CAP_PROT_IB;
	return 0;
}

static enum rdma_link_layer standin_link_layer(struct ib_device *ibdev, u32 port)
{
	return to_standin(ibdev)->netdev ? IB_LINK_LAYER_ETHERNET : IB_LINK_LAYER_INFINIBAND;
}

static int standin_query_device(struct ib_device *ibdev,
				struct ib_device_attr *attr, struct ib_udata *udata)
{
	return 0;
}

static void standin_firmware(struct ib_device *ibdev, char *text)
{
	strscpy(text, "stand-in", IB_FW_VERSION_NAME_MAX);
}

/* The files in each device's standin/ */

#define standin_of(device) to_standin(container_of(device, struct ib_device, dev))

static ssize_t counts_show(struct device *device, struct device_attribute *attr, char *buf)
{
	struct standin *s = standin_of(device);

	guard(spinlock)(&s->lock);
	return sysfs_emit(buf, "time_ns %llu\nzero_ns %llu\nbusy_ns %llu\nfiles %llu\n"
			  "stats %llu\nethtool %llu\nport %llu\njob %llu\n",
			  ktime_get_real_ns(), s->zero_ns, s->busy_ns,
			  s->commands[FOR_FILE], s->commands[FOR_STATS],
			  s->commands[FOR_ETHTOOL], s->commands[FOR_PORT],
			  s->commands[FOR_JOB]);
}
static DEVICE_ATTR_RO(counts);

/* Stands in for a job that makes a QP: shows how long the queue ahead of it was. */
static ssize_t job_show(struct device *device, struct device_attribute *attr, char *buf)
{
	struct standin *s = standin_of(device);
	s64 ahead = READ_ONCE(s->free_at) - ktime_get_ns();

	command(s, FOR_JOB);
	return sysfs_emit(buf, "%lld\n", max(ahead, 0LL));
}
static DEVICE_ATTR_RO(job);

static ssize_t link_store(struct device *device, struct device_attribute *attr,
			  const char *buf, size_t count)
{
	struct standin *s = standin_of(device);
	bool up = sysfs_streq(buf, "up");

	if (!up && !sysfs_streq(buf, "down"))
		return -EINVAL;

	guard(spinlock)(&s->lock);
	if (up && s->down_at) {
		s->zero_ns += ktime_get_real_ns() - s->down_at;
		s->down_at = 0;
	} else if (!up && !s->down_at) {
		/* Queued commands already have their values. */
		s->down_at = ktime_mono_to_real(max(s->free_at, ktime_get_ns()));
	}
	return count;
}
static DEVICE_ATTR_WO(link);

static struct attribute *standin_attrs[] = {
	&dev_attr_counts.attr, &dev_attr_job.attr, &dev_attr_link.attr, NULL
};

static const struct attribute_group standin_group = {
	.name = "standin",
	.attrs = standin_attrs,
};

/* Adding and removing devices */

static const struct ib_device_ops standin_ops = {
	.owner = THIS_MODULE,
	.alloc_hw_port_stats = standin_alloc_stats,
	.device_group = &standin_group,
	.get_dev_fw_str = standin_firmware,
	.get_hw_stats = standin_get_hw_stats,
	.get_link_layer = standin_link_layer,
	.get_port_immutable = standin_port_immutable,
	.modify_hw_stat = standin_modify_hw_stat,
	.process_mad = standin_process_mad,
	.query_device = standin_query_device,
	.query_port = standin_query_port,
};

static LIST_HEAD(standins);

static void free_standin(struct standin *s)
{
	struct net_device *netdev = s->netdev;

	/* Unregistering waits until the RDMA device has let go of the interface. */
	if (netdev) {
		ib_device_set_netdev(&s->ibdev, NULL, 1);
		unregister_netdev(netdev);
		free_netdev(netdev);
	}
	ib_dealloc_device(&s->ibdev);
}

static int add_interface(struct standin *s)
{
	struct net_device *netdev = alloc_netdev(0, "standeth%d", NET_NAME_ENUM, ether_setup);
	int err;

	if (!netdev)
		return -ENOMEM;
	netdev->netdev_ops = &standin_netdev_ops;
	netdev->ethtool_ops = &standin_ethtool_ops;
	netdev->ml_priv = s;
	eth_hw_addr_random(netdev);
	err = register_netdev(netdev);
	if (err) {
		free_netdev(netdev);
		return err;
	}
	s->netdev = netdev;
	return ib_device_set_netdev(&s->ibdev, netdev, 1);
}

static int add_standin(const char *kind)
{
	struct standin *s;
	int err = 0;

	s = ib_alloc_device(standin, ibdev);
	if (!s)
		return -ENOMEM;
	spin_lock_init(&s->lock);
	s->zero_ns = ktime_get_real_ns();
	s->ibdev.node_type = RDMA_NODE_IB_CA;
	s->ibdev.node_guid = (__force __be64)get_random_u64();
	s->ibdev.phys_port_cnt = 1;
	ib_set_device_ops(&s->ibdev, &standin_ops);

	if (!strcmp(kind, "roce"))
		err = add_interface(s);
	else if (!strcmp(kind, "smi"))
		s->ibdev.type = RDMA_DEVICE_TYPE_SMI;
	else if (strcmp(kind, "ib"))
		err = -EINVAL;

	err = err ?: ib_register_device(&s->ibdev, "standin%d", NULL);
	if (err)
		free_standin(s);
	else
		list_add(&s->list, &standins);
	return err;
}

static int set_devices(const char *value, const struct kernel_param *param)
{
	char *text __free(kfree) = kstrdup(value, GFP_KERNEL);
	struct standin *s, *next;
	char *rest = text, *kind;
	int err = text ? 0 : -ENOMEM;

	list_for_each_entry_safe(s, next, &standins, list) {
		list_del(&s->list);
		ib_unregister_device(&s->ibdev);
		free_standin(s);
	}
	while (!err && (kind = strsep(&rest, " \n")))
		if (*kind)
			err = add_standin(kind);
	return err;
}

static const struct kernel_param_ops devices_ops = { .set = set_devices };
module_param_cb(devices, &devices_ops, NULL, 0200);
MODULE_PARM_DESC(devices, "Replaces the devices with one for each word: ib, roce or smi");
